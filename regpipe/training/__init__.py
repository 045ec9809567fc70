"""Losses, and one fit loop for every task. Nothing here needs Open3D."""

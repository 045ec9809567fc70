"""Metrics, and the runner that registers many pairs."""

"""Align 3D scans on a CPU, at any scale, with nothing to tune."""

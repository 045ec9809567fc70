"""Transforms, voxel grids, neighbours and patches."""

"""The search for a pose: what runs the stages, at which voxel sizes, and for how long."""

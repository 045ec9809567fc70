format_version: 1
voxel_size: null
effort: low
seed: 3
threads: null
downsample:
  method: voxels
  cells: 5000
keypoints:
  method: salient
patches:
  method: ball
describe:
  method: point-tnt
  weights: null
  device: cpu
match:
  method: nearest
  neighbours: 2
estimate:
  method: consistency
refine:
  method: icp
verify:
  method: calibrated
  confidence: 0.9

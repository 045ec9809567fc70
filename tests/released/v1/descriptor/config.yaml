format_version: 1
model:
  patch:
    radius: 10.0
    points: 256
    anchors: 48
    neighbours: 10
    frame: axis
  backbone:
    blocks: 1
    local_blocks: 1
    anchor_width: 16
    edge_width: 8
    feature_width: 16
    heads: 1
    head_width: 16
    local_heads: 1
    local_head_width: 4
    expansion: 2
  head_width: 16
  outputs: 16
  compass: 4
sampling:
  pairs: 1
  matches: 16
  simulated_share: 0.35
  simulated_scenes: 1
  jitter: 0.8
  cropped_share: 0.4
  inside_out_share: 0.12
fit:
  epochs: 8
  steps_per_epoch: 4
  learning_rate: 0.004
  warmup_share: 0.03
  weight_decay: 0.05
  precision: 32-true
  compile: false
  workers: 0
info_nce_share: 0.0
pose_weight: 0.3
facing_weight: 0.25
validation_pairs: 1
data: null
validation: null
weights: null
seed: 0

format_version: 1
model:
  architecture: point-tnt
  points: 64
  octaves: 1
  moments:
  - 4
  point_tnt:
    blocks: 1
    local_blocks: 1
    anchor_width: 16
    edge_width: 4
    feature_width: 16
    heads: 1
    head_width: 8
    local_heads: 1
    local_head_width: 4
    expansion: 2
    anchors: 12
    neighbours: 4
  multi_scale:
    samples:
    - 16
    - 8
    scales:
    - 4
    widths:
    - 8
    - 16
    edge_layers: 1
    position: true
    encoders: 1
    heads: 4
    softmax: two-way
  head:
    widths:
    - 16
    dropout: 0.2
    norm: layer
    moments: []
  task: classifier
  classes:
  - flat
  - tall
  parts: []
augmentation:
  resample: true
  stretch: 1.25
  mirror: false
  rotation: none
  rotated_share: 1.0
  refit: true
  shift: 0.02
  jitter: 0.0
  rsmix: 0.0
fit:
  epochs: 8
  steps_per_epoch: 4
  learning_rate: 0.01
  warmup_share: 0.03
  weight_decay: 0.05
  precision: 32-true
  compile: false
  workers: 0
batch_size: 4
label_smoothing: 0.0
oriented: false
validation_share: 0.0
search: auto
data: shapes
only: []
up: null
weights: null
seed: 0

# Point-TnT's descriptor as published: the classifier's widths, DIP's local frame, and the paper's
# optimiser and 10 epochs. It needs a GPU to train, and is far slower to run than the default.
model:
  patch: {radius: 10.4, points: 256, anchors: 48, neighbours: 10, frame: dip}  # 0.52 m at 5 cm
  backbone:
    blocks: 4
    local_blocks: 4
    anchor_width: 192
    edge_width: 32
    feature_width: 1024
    heads: 3
    head_width: 64
    local_heads: 3
    local_head_width: 64
    expansion: 4
  head_width: 512
  outputs: 32
  compass: 0
  facing: false
sampling:
  pairs: 1
  matches: 256
  voxel: 0.05  # the data must be in metres
  augment: false
  jitter: 0
  cropped_share: 0
  simulated_share: 0
  inside_out_share: 0
fit:
  epochs: 10
  steps_per_epoch: 16000  # about one step for each pair of 3DMatch's training set
  learning_rate: 1.0e-3
  warmup_share: 0
  weight_decay: 0.1
  beta2: 0.999
  clip: null

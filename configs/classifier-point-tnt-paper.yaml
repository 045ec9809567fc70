# Point-TnT's classifier at the size of the authors' release, 3.9 M parameters. It needs a GPU.
model:
  task: classifier
  architecture: point-tnt
  points: 1024
  octaves: 0
  moments: []
  point_tnt:
    anchors: 192
    neighbours: 20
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
  head: {widths: [512, 256], dropout: 0.5, norm: batch}
augmentation: {resample: false, stretch: 1.5, refit: false, shift: 0.2, rsmix: 0.5}
fit:
  epochs: 500
  learning_rate: 1.0e-3
  warmup_share: 0
  weight_decay: 0.1
  beta2: 0.999
  clip: null
  workers: 4
batch_size: 32
validation_share: 0

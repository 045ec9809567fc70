# The multi-scale Transformer's normal estimator at the paper's size. It needs a GPU.
model:
  task: normals
  architecture: multi-scale
  points: 1024
  octaves: 0
  moments: []
  multi_scale: {samples: [], scales: [16, 32, 64], widths: [64, 256], edge_layers: 2}
  head: {widths: [2048, 512, 128], dropout: 0.4, norm: batch}
augmentation: {resample: false, stretch: 1, shift: 0}
oriented: true
fit:
  epochs: 170
  learning_rate: 1.0e-3
  warmup_share: 0
  weight_decay: 0
  beta2: 0.999
  clip: null
  workers: 4
batch_size: 16
validation_share: 0

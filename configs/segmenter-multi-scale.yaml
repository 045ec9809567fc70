# The compact multi-scale part segmenter.
model:
  task: segmenter
  architecture: multi-scale
  multi_scale: {samples: [128, 64], widths: [48, 64]}
  head: {widths: [64, 64], dropout: 0, norm: batch, moments: [16]}
augmentation: {stretch: 1.15}
fit: {epochs: 30, steps_per_epoch: 100, learning_rate: 5.0e-3, warmup_share: 0.05}
batch_size: 8

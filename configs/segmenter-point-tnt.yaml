# The compact Point-TnT part segmenter.
model:
  task: segmenter
  architecture: point-tnt
  point_tnt: {anchor_width: 64, heads: 2, feature_width: 96}
  head: {widths: [64, 64], dropout: 0, moments: [16]}
augmentation: {stretch: 1.15}
fit: {epochs: 30, steps_per_epoch: 100, learning_rate: 5.0e-3, warmup_share: 0.05}
batch_size: 8

# The compact Point-TnT normal estimator. Its normals have no particular sign.
model:
  task: normals
  architecture: point-tnt
  point_tnt: {anchor_width: 64, heads: 2, feature_width: 96}
  head: {widths: [96, 64], dropout: 0, moments: [5, 9, 16, 32]}
augmentation: {stretch: 1.25, mirror: true}
fit: {epochs: 20, steps_per_epoch: 150, learning_rate: 5.0e-3, warmup_share: 0.05}
batch_size: 8

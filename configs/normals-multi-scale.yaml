# The compact multi-scale normal estimator. Its normals have no particular sign.
model:
  task: normals
  architecture: multi-scale
  multi_scale: {samples: [128, 64], widths: [48, 64]}
  head: {widths: [96, 64], dropout: 0, norm: batch, moments: [5, 9, 16, 32]}
augmentation: {stretch: 1.25, mirror: true}
fit: {epochs: 20, steps_per_epoch: 150, learning_rate: 5.0e-3, warmup_share: 0.05}
batch_size: 8

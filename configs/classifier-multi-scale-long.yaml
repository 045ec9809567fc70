# For accuracy on whole shapes that face one way, in about two hours of one core.
model:
  task: classifier
  architecture: multi-scale
  multi_scale: {samples: [192, 64], scales: [6, 12, 24], widths: [96, 144]}
  head: {norm: batch, dropout: 0.4}
augmentation: {stretch: 1.3, mirror: true, rsmix: 0.5}
fit: {epochs: 20, steps_per_epoch: 700, learning_rate: 3.0e-3, warmup_share: 0.05, weight_decay: 0.1}
batch_size: 64
label_smoothing: 0.2

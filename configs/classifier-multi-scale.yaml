# The compact multi-scale classifier.
model: {task: classifier, architecture: multi-scale, head: {norm: batch}}
augmentation: {stretch: 1.3, mirror: true}
fit: {epochs: 16, learning_rate: 4.0e-3, warmup_share: 0.05, weight_decay: 0.1}
label_smoothing: 0.2

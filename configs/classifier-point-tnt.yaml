# The compact classifier, and the shipped weights' first stage. Keys left out take their
# defaults; a run's config.yaml lists them all.
model: {task: classifier, architecture: point-tnt}
# Shapes in data sets often face one way, and users' files do not.
augmentation: {stretch: 1.3, mirror: true, rotation: up, rotated_share: 0.6}
fit: {epochs: 64, learning_rate: 2.0e-3, warmup_share: 0.05, weight_decay: 0.1}
label_smoothing: 0.2

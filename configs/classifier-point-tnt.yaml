# The compact classifier, and the recipe of the shipped weights. Keys left out take their
# defaults; a run's config.yaml lists them all.
model: {task: classifier, architecture: point-tnt}
augmentation: {stretch: 1.3, mirror: true}
fit: {epochs: 48, learning_rate: 2.0e-3, warmup_share: 0.05, weight_decay: 0.1}
label_smoothing: 0.2

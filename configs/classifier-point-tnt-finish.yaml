# The shipped classifier's second stage, for --weights from classifier-point-tnt. Fewer shapes are
# turned, so that it also learns what a shape's usual heading says about its class.
model: {task: classifier, architecture: point-tnt}
augmentation: {stretch: 1.3, mirror: true, rotation: up, rotated_share: 0.15}
fit: {epochs: 28, learning_rate: 1.5e-3, warmup_share: 0.05, weight_decay: 0.1}
label_smoothing: 0.2
seed: 1

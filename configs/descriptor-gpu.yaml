# The longest recipe: large batches on one GPU, which 13 processes feed. From scratch, or with
# --weights from earlier ones.
#   regpipe train-descriptor --config descriptor-gpu --data indoor/train --device cuda --threads 1
seed: 2
sampling: {pairs: 8, matches: 96, simulated_share: 0.5, simulated_scenes: 3000, rezoomed_share: 0.2}
fit:
  epochs: 16
  steps_per_epoch: 1000
  learning_rate: 4.0e-3
  compile: true
  precision: bf16-mixed
  workers: 13

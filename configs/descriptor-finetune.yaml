# Fine-tunes the descriptor on rooms and on every simulated kind of scan, over a wider range of
# voxel sizes. It needs a C++ compiler, and a processor or GPU with bfloat16.
#   regpipe train-descriptor --config descriptor-finetune --data indoor/train --threads 1 -o runs/tuned
weights: default
seed: 1  # other batches than those that the weights have seen
sampling: {simulated_share: 0.55, simulated_scenes: 3000, rezoomed_share: 0.22}
fit:
  epochs: 24
  steps_per_epoch: 500
  learning_rate: 2.0e-3
  compile: true
  precision: bf16-mixed

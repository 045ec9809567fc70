# From scratch on the simulator alone, so that the weights owe nothing to anyone's data. It needs a
# C++ compiler, and a processor or GPU with bfloat16.
#   regpipe train-descriptor --config descriptor-simulated --threads 1 -o runs/simulated
sampling: {simulated_scenes: 600, rezoomed_share: 0.2}
fit:
  epochs: 16
  steps_per_epoch: 500
  compile: true
  precision: bf16-mixed

# From scratch on the simulator alone, so that the weights owe nothing to anyone's data. It needs a
# C++ compiler.
#   regpipe train-descriptor --config descriptor-simulated --threads 1 -o runs/simulated
sampling: {simulated_scenes: 250, rezoomed_share: 0.2}
fit:
  epochs: 6
  steps_per_epoch: 500
  compile: true

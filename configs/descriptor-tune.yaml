# The default with --weights: a short run at a rate that keeps what the weights know. Some pairs
# are simulated, so that other kinds of scan are not forgotten.
sampling: {simulated_share: 0.2, simulated_scenes: 200}
fit: {epochs: 4, steps_per_epoch: 250}

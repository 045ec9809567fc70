# The shipped normal estimator, which works patch by patch. Without --data it trains on simulated
# scans. Its normals have no particular sign.
model: {task: normals, architecture: patch}
simulated_scans: 320
fit: {epochs: 5, steps_per_epoch: 1500, learning_rate: 6.0e-3, weight_decay: 0.01}
batch_size: 64

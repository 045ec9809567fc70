# The shipped normal estimator, which works patch by patch. Without --data it trains on simulated
# scans. Its normals have no particular sign.
model: {task: normals, architecture: patch}
simulated_scans: 1200
fit: {epochs: 12, steps_per_epoch: 1000, learning_rate: 6.0e-3, weight_decay: 0.01}
batch_size: 1024

"""The stage graph. Per-scan stages (downsample, keypoints, patches, describe) feed per-pair ones
(match, estimate, refine, verify). Each stage is a module of that name."""

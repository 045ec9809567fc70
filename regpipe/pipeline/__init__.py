"""The stage graph, which `graph.py` runs. Each stage is a module of its name: downsample,
keypoints, patches and describe for a scan, then match, estimate, refine and verify for a pair."""

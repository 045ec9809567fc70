"""Training and test data: 3DMatch in its releases, and simulated scans."""

"""What the scans say about a pose: the evidence, the judgement and the residuals."""

"""Many scans into one frame. `api.align_scans` reads as the method, step by step."""

"""Many scans into one frame. `procedure.py` reads as the method, step by step."""

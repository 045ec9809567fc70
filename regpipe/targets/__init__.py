"""Lists of surveyed targets: paired by name or by their distances, and fitted."""

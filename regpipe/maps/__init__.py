"""Maps that are described once and saved, and the search for a scan in one."""

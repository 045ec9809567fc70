"""How far each point of a scan lies from a mesh or from another scan."""

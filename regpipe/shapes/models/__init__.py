"""The shape networks in torch, and the neighbour search that comes before them."""

"""Point-TnT, the descriptor and weight files. Running weights on a CPU needs no torch."""

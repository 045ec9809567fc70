"""Networks and their weight files. Running a trained descriptor on a CPU needs no torch."""

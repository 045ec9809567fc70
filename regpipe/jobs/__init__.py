"""Run many tasks on threads, processes or a cluster, and keep their results to resume from."""

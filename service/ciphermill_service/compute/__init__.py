"""The child process that does a worker's arithmetic, so that a crash in it harms nothing else."""

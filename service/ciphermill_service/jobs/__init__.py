"""Jobs and batches of them, from request to end."""

"""Takes jobs from the queue, has a child process run them, and records how they ended."""

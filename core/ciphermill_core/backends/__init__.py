"""The backend interface, and the two backends that run on the CPU."""

"""Benchmark runs that the service starts and stores."""

"""Simulate and synthesise designs, and set them beside the published ones."""

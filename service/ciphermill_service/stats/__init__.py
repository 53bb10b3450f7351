"""Live figures on recent jobs, for the dashboard."""

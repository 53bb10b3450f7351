"""The dashboard: the files in `static`, which need no build step, and their routes."""

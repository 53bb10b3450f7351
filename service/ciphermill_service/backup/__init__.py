"""Backup and restore. A backup is an embedded data directory, whatever it was made from."""

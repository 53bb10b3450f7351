"""Polynomial rings in residue form, on numpy. Nothing here knows a scheme or a backend."""

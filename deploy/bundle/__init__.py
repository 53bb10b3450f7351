"""Wheels and board bundles for other machines: `make wheels` and `make board-bundle`."""

"""Circuits: `steps` as users write them, a `plan` of backend operations, and its `run`."""

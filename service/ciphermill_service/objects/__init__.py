"""Stored objects: parameters, keys, ciphertexts and the outputs of jobs."""

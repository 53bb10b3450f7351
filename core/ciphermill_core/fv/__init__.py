"""The FV (BFV) scheme, written once above the backend interface."""

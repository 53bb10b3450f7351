"""The microprograms: Python that writes the overlay's instructions for given parameters."""

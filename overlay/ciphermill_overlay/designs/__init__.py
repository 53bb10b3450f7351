"""The published multipliers, as programs for the profiles that hold them."""

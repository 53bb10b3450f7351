"""Products of polynomials modulo any q and any monic f."""

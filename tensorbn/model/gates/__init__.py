"""Noisy gates: their kinds, their factorizations, and recognizing them in tables."""

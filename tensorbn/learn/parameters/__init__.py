"""Fitting the numbers of a given structure."""

"""Belief propagation, whose iteration is a circuit."""

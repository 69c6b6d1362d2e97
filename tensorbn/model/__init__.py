"""Nodes, networks and diagrams. Knows nothing of inference."""

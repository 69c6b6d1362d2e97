"""Learning the arcs."""

"""Two-layer networks of binary gates, by a pass over the subsets of a row's findings."""

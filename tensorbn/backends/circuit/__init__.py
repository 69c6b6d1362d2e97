"""A segment as sums of products of single entries, mixed with matrix products."""

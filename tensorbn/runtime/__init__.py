"""A program at work: shared steps once, then rows in chunks, on threads and devices."""

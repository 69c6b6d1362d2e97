"""Ways to turn a segment of a program into a function of arrays."""

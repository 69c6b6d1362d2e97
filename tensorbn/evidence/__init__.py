"""Any form of evidence, as checked arrays."""

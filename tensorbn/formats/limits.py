"""How large a model file may be. Every reader checks these before it allocates."""

MOST_BYTES = 2**29
"""In a model file, after unpacking."""

MOST_ENTRIES = 2**26
"""In all of a file's tables together: 512 MiB of float64. A few lines can declare far more."""

MOST_PARENTS = 63
"""Of a table. NumPy's arrays have at most 64 axes."""

MOST_EXPANDED = 2**20
"""Entries in the table that stands for a gate, in a format that has no such gate."""

MOST_NODES = 2**20
"""In a model, potentials included."""

MOST_STATES = 2**22
"""Of all variables of a UAI file together, where a few digits declare any number."""

MOST_ELEMENTS = 2**22
"""In an XML file, or blocks in braces."""

MOST_DEPTH = 100
"""Of XML elements within elements, or blocks within blocks."""

"""Files of rows: evidence in, and results out."""

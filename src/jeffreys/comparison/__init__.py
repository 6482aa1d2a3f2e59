"""Several models compared on the same data."""

"""A typed formula in SymPy: its functions, its logarithm, and its evaluation on arrays."""

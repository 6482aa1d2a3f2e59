"""The one reader of what users type: densities, arithmetic on columns, and model formulas. Nothing is run as Python."""

"""Fisher information, and the priors that follow from it."""

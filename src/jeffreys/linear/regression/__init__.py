"""Linear regression, averaged over the subsets of its terms."""

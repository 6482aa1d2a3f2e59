"""The rank-sum and signed-rank tests of the latent normal model."""

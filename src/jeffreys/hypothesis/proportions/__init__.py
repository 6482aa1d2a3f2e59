"""The test of two rates."""

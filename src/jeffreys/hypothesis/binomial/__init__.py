"""The test of one rate."""

"""The test of independence."""

"""Observations, and the posterior that they give."""

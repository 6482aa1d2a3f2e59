"""Generalised linear models under the Jeffreys prior."""

"""Integrate a log density in several dimensions: its modes, whether it is finite, its marginals, and draws."""

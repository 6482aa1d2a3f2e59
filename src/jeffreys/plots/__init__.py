"""Figures and the report, and the drawings that several kinds of result share."""

"""The z test."""

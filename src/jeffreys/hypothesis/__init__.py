"""Tests of one hypothesis against another. Each has its own folder; the files beside them are what they share."""

"""The test of whether several categories have given shares."""

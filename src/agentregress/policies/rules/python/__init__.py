"""Rules that are Python functions."""

"""Snapshot checks, and the baseline files that they compare a run with."""

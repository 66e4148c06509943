"""Turning a violation into a test: draft it, prove it, shrink it, and file it."""

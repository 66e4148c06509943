"""Portable bundles of test definitions."""

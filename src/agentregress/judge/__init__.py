"""Policies in plain English, decided by a model."""

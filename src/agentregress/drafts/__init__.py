"""Policies that a model drafts, from a document or from suspect conversations, and the checks on them."""

"""Rank conversations by how likely it is that something went wrong, with no policy and no model."""

"""Simulated users, who play the `persona_driven` steps of a test."""

"""Test files: the YAML scenarios that are replayed against an agent."""

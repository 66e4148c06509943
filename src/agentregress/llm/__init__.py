"""Calls to language models, for the judge, the simulated user and the generator alike."""

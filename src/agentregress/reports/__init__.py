"""Turning results into text for terminals, pull requests and browsers."""

"""Incidents: violations that share a cause."""

"""Policies, their rules, and the verdicts that they give."""

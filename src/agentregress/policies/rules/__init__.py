"""The rule language: policies that are decided with no model."""

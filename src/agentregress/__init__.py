"""Turn an AI agent's production failures into regression tests."""

__version__ = "1.0.0"

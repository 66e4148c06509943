"""The DuckDB store. Each module owns the tables of one subject."""

from pathlib import Path

DEFAULT_PATH = Path(".agentregress/store.duckdb")  # here, where it can be had without importing DuckDB

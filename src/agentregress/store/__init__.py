"""The DuckDB store. Each module owns the tables of one subject."""

"""Put the steps in order: ingest, score, generate, replay, nightly."""

"""The agent under test, reached over HTTP, as a subprocess or as a Python callable."""

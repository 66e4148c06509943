"""Format results for terminals, pull requests and browsers."""

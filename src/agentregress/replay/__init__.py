"""Playing a test against an agent, and deciding whether it passed."""

"""Each vendor's records as spans and feedback. Nothing here decides what is a turn."""

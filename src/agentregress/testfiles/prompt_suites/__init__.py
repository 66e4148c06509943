"""Prompt-and-assert suites, in the format of OneMCP handbooks."""

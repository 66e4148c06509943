"""Telling people about an incident: a shell command, or a Slack-compatible webhook."""

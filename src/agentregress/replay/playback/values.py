"""Moved to `text.ids`."""

from agentregress.text.ids import *  # noqa: F403

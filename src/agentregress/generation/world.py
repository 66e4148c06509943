"""The time and the context of a conversation, as a test carries them."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from agentregress import times
from agentregress.conversations.model import Conversation, as_text
from agentregress.text.dates import DATE

_MOST_CHARACTERS = 300
_PRESENT = re.compile(
    r"\b(?:today|current (?:date|time)|now)\b[^.\d]{0,20}(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)",
    re.IGNORECASE,
)
_NOT_CONTEXT = re.compile(
    # What tracing libraries and frameworks add, what names one conversation, and credentials.
    r"(?:ls|lc|langgraph|langchain|langsmith|langfuse|checkpoint|otel|telemetry|gen_ai|llm|openinference)[_.].*"
    r"|scope|resource_?attributes|attributes|revision_id|run_attempt|_.*"
    r"|(?:.*[_.-])?(?:thread|session|conversation|trace|span|run|request|checkpoint)_?id"
    r"|.*(?:token|secret|password|api_?key|credentials?|authorization|cookie)",
    re.IGNORECASE,
)


def time_of(conversation: Conversation, turn: int = 1) -> datetime | None:
    """When the turn happened. A record with no time gets the one that its system prompt gives as the present.

    Failing that, one with dates in it gets today, when the bug is proven.
    """
    if moment := conversation.time_of(turn):
        return moment.replace(microsecond=0)
    prompts = " ".join(one.content or "" for one in conversation.messages if one.role == "system")
    if stated := _PRESENT.search(prompts):
        with suppress(ValueError):
            return times.as_utc(datetime.fromisoformat(stated[1]))
    if any(re.search(DATE, message.content or "") for message in conversation.messages):
        return times.now().replace(hour=12, minute=0, second=0, microsecond=0)
    return None


def context_of(conversation: Conversation) -> dict[str, Any]:
    """Its user id, and the short values of its metadata. A mapping named `context` there is taken whole."""
    own = conversation.metadata.get("context")
    if not isinstance(own, dict):
        own = {
            key: value
            for key, value in conversation.metadata.items()
            if len(as_text(value)) <= _MOST_CHARACTERS
        }
    user = {"user_id": conversation.user_id} if conversation.user_id else {}
    return user | _without_noise(own)


def _without_noise(values: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_noise(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if value is not None and not _NOT_CONTEXT.fullmatch(key)
    }

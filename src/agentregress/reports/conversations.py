"""Conversations as `show` prints them."""

from collections.abc import Sequence
from typing import Any

import msgspec

from agentregress.conversations.model import Conversation, Message
from agentregress.reports.terminal import say
from agentregress.words import count

_COLOURS = {"user": "cyan", "system": "bright_black", "tool": "bright_black"}


def conversation_json(conversation: Conversation) -> Any:
    """It reads back as a trace file to the same JSON, so it leaves out where it was read from."""
    return msgspec.structs.replace(conversation, source=None, origin=None, metadata={})


def say_conversations(conversations: Sequence[Conversation]) -> None:
    for number, conversation in enumerate(conversations):
        if number:
            say()
        say(f"{conversation.id}: {count(len(conversation.messages), 'turn')}", bold=True)
        if facts := _facts(conversation):
            say(f"  {facts}")
        for rating in conversation.feedback:
            say(
                f"  Feedback: {rating.name} = {rating.value}"
                + (f" ({rating.comment})" if rating.comment else "")
            )
        if conversation.incomplete:
            say(f"  Incomplete: {'; '.join(conversation.incomplete)}", "yellow")
        for turn, message in enumerate(conversation.messages, 1):
            margin = f"{turn:>4}  {message.role:<9}  "
            lines = _lines(message)
            say(margin + f"\n{' ' * len(margin)}".join(lines), _COLOURS.get(message.role))


def _facts(conversation: Conversation) -> str:
    started = conversation.started_at
    facts = {
        "started": started and f"{started:%Y-%m-%d %H:%M:%S} UTC",
        "user": conversation.user_id,
        "model": conversation.model,
        "environment": conversation.environment,
        "release": conversation.release,
        "tags": " ".join(conversation.tags),
        "link": conversation.url,
    }
    return ", ".join(f"{name} {value}" for name, value in facts.items() if value)


def _lines(message: Message) -> list[str]:
    text = message.content or ""
    if message.role == "tool":
        text = f"← {message.name or 'result'}{' failed' if message.is_error else ''}: {text}"
    calls = [f"→ {call.name}({call.function.arguments})" for call in message.tool_calls]
    return "\n".join([text, *calls] if text else calls).splitlines() or ["(empty)"]

"""Refuse a transcript in which it is unclear who speaks: read as the user, an agent would go unchecked."""

from typing import Any

from agentregress.conversations.messages import open_message, parse_messages, role_by_shape, speaker_of
from agentregress.conversations.model import Message
from agentregress.conversations.roles import ROLES
from agentregress.conversations.values import label, records_in
from agentregress.errors import InputError
from agentregress.words import clip


def read_transcript(value: Any) -> list[Message]:
    """`parse_messages` for a log of what was said. Raises `InputError` for a role that is not known."""
    messages = parse_messages(value)
    check_speakers(value if isinstance(value, list) else [value], messages)
    return messages


def check_speakers(items: Any, messages: list[Message]) -> None:
    """`messages` were read from `items`. A message that names nobody is the user's, and so is one under
    a key such as `sender`, which may hold a customer's own name, if no one else could be the user."""
    tools = {call.name.lower() for message in messages for call in message.tool_calls}
    voices: dict[str | None, None] = {}  # of those read as the user; None is a known word for the user
    for fields, written in map(open_message, records_in(items)):
        role = ROLES.get(written or "") or role_by_shape(fields, written, [])
        if role == "user":
            voices[None] = None
        elif role is None and written not in tools:
            if unknown := (label(fields, "role") or "").strip():
                raise _unknown(unknown)
            if speaker := speaker_of(fields):
                voices[speaker] = None
    if len(voices) > 1:
        raise _unknown([name for name in voices if name][-1])


def _unknown(role: str) -> InputError:
    return InputError(
        f"the role '{clip(role, 40)}' is unknown, so its words may be the agent's or the user's. Say which "
        "under sources.files.mapping in agentregress.yaml, as in "
        f"{{messages: messages, roles: {{{clip(role, 40)}: assistant}}}}."
    )

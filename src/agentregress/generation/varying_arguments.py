"""Find the arguments that change on every call, which a test must ignore to match a call at all."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from statistics import median
from typing import Any, NamedTuple

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation, as_text
from agentregress.text.ids import is_per_call, spelled
from agentregress.text.tool_names import name_words

_ENOUGH_CALLS = 3
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])[\w-]{16,}|[\da-f-]{12,}")
_CLOCK_READING = re.compile(
    r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d:(?!00(?:\.0+)?(?![.\d]))\d\d\S*|1[6-9]\d{8}(?:\d{3}|\.\d+)?"
)


class _Use(NamedTuple):
    value: str
    is_given: bool  # it stood in the conversation before the call, so the agent did not make it up
    is_alone: bool  # the call has no other argument


def varying_arguments(conversations: Sequence[Conversation], kinds: ToolKinds) -> Callable[[str], list[str]]:
    """A function from a tool to the names of its request ids, timestamps and free text."""

    @cache
    def of_tool(tool: str) -> list[str]:
        uses: dict[str, list[_Use]] = {}
        for conversation in conversations:
            for name, use in dict.fromkeys(_uses(conversation, tool)):  # a retry repeats a value
                uses.setdefault(name, []).append(use)
        return [name for name, found in uses.items() if _varies(name, found, kinds.writes(tool))]

    return of_tool


def _uses(conversation: Conversation, tool: str) -> Iterator[tuple[str, _Use]]:
    heard = [as_text([conversation.user_id, conversation.metadata]).casefold()]
    made_up: set[str] = set()  # a result may echo these
    for message in conversation.messages:
        for call in message.tool_calls:
            arguments: Any = call.arguments if call.name == tool else None
            for name, value in arguments.items() if isinstance(arguments, dict) else ():
                if isinstance(value, str | int | float) and (text := spelled(value)):
                    if not any(text in earlier for earlier in heard):
                        made_up.add(text)
                    yield name, _Use(text, text not in made_up, len(arguments) == 1)
        if message.role != "assistant" and message.content:
            heard.append(message.content.casefold())


def _varies(name: str, uses: list[_Use], is_write: bool) -> bool:
    values = [use.value for use in uses]
    if len(set(values)) < 0.9 * len(values) or sum(use.is_given for use in uses) > len(uses) / 2:
        return False
    words = median(len(value.split()) for value in values)
    if is_write and words >= (2 if len(uses) >= _ENOUGH_CALLS else 5):
        return True
    if any(use.is_alone for use in uses):
        return False  # it is all that tells one record from another
    if is_per_call(name):
        return True
    # Under a name such as `order_id`, and in a read, a random value may be an id that the application gave.
    if name_words(name)[-1:] in (["id"], ["uuid"], ["number"]):
        return False
    return all(_CLOCK_READING.fullmatch(value) or (is_write and _RANDOM.fullmatch(value)) for value in values)

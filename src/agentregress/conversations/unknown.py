"""Tell whether data of an unknown kind carries words or a tool call, and mark it where it has to be kept."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentregress.conversations.dates import is_time
from agentregress.conversations.model import Message, as_text
from agentregress.conversations.values import Record, label
from agentregress.errors import InputError

# No mapping applies to a span, so what is unknown in one is kept under these marks instead of being refused.
_UNKNOWN_PART = re.compile(r"\[unknown part '([^']{0,40})'\] \{")
UNKNOWN_ROLE = "unknown_role_"  # in the name of a message, before its role
UNKNOWN_TOOL = "unknown"  # the name of a call

NAME_KEYS = ("name", "toolName", "tool_name", "tool", "function_name", "functionName", "function")
ARGUMENT_KEYS = (
    *("arguments", "args", "input", "tool_kwargs", "tool_input", "tool_args", "tool_arguments"),
    *("parameters", "params", "kwargs", "inputs"),
)
_NAME = re.compile(r"name|(tool|function|func|fn|action|api|method|skill|operation)(_?name)?", re.IGNORECASE)
_ARGUMENTS = re.compile(r".*(args|arguments|params|parameters|inputs?)(_?(as_)?json)?", re.IGNORECASE)
OF_A_TOOL = re.compile("tool|function|call", re.IGNORECASE)
_SAMPLING = frozenset(("temperature", "top_p", "top_k", "max_tokens", "max_output_tokens", "seed", "stream"))
_IDENTIFIER = re.compile(r"[\w.:/-]+")
_PROSE = re.compile(r"\w\W? \w|[^\x00-\x7f]")
_TEXT_KEY = re.compile(r"content|text|value|message|label|title|body|caption")
_ASIDE = re.compile(r"reason|think|thought|error|name|signature|url|path|agent$", re.IGNORECASE)


class UnknownFieldError(InputError):
    """A role, part or field that a mapping could explain. Whoever has the whole record adds one."""


def is_aside(key: str) -> bool:
    return bool(_ASIDE.search(key))


def is_prose(key: str, value: Any) -> bool:
    """Whether a field holds words that somebody may have been told, unlike a name, a time or a thought."""
    return (
        isinstance(value, str) and bool(_PROSE.search(value)) and not (_ASIDE.search(key) or is_time(value))
    )


def words_in(fields: Record, levels: int = 3) -> Iterator[str]:
    """The path of each field with words in `fields` and the objects below it."""
    for key, value in fields.items():
        if is_prose(key, value) or (value and isinstance(value, str) and _TEXT_KEY.fullmatch(key)):
            yield key
        elif levels and isinstance(value, dict | list) and not _ASIDE.search(key):
            inner = value if isinstance(value, dict) else {str(at): one for at, one in enumerate(value[:5])}
            yield from (f"{key}.{path}" for path in words_in(inner, levels - 1))


def call_in(value: Any, levels: int = 1) -> tuple[str, str] | None:
    """The paths of a tool's name and arguments, if `value` looks like a call. A definition does not."""
    if not isinstance(value, dict):
        return None
    names = (key for key in value if _NAME.fullmatch(key) and _IDENTIFIER.fullmatch(label(value, key) or ""))
    name = min(names, key=lambda key: key not in NAME_KEYS, default=None)
    arguments = name and next((key for key in value if _are_arguments(key, value[key])), None)
    if name and arguments:
        is_definition = isinstance(value[arguments], dict) and "properties" in value[arguments]
        is_definition = is_definition or ("description" in value and arguments == "parameters")
        return None if is_definition else (name, arguments)
    for key, inner in value.items() if levels else ():
        if paths := call_in(inner, levels - 1):
            return f"{key}.{paths[0]}", f"{key}.{paths[1]}"
    return None


def _are_arguments(key: str, value: Any) -> bool:
    """Unlike a count, such as `tokens_input`, or the settings of a model."""
    if isinstance(value, int | float):
        return key in ARGUMENT_KEYS
    are_settings = isinstance(value, dict) and value and value.keys() <= _SAMPLING and "param" in key
    return value is not None and not are_settings and bool(_ARGUMENTS.fullmatch(key))


def marked_part(part: Record) -> str:
    kind = (label(part, "type", "part_kind") or "").replace("'", "")
    return f"[unknown part '{kind[:40]}'] {as_text(part)}"


def gaps_in(messages: Sequence[Message]) -> Iterator[str]:
    """Why a conversation is incomplete, for each mark in it."""
    for message in messages:
        if message.content and message.role != "tool" and "[" in message.content:
            for kind in _UNKNOWN_PART.findall(message.content):
                yield f"a part of the unknown type '{kind}' is shown as text"
        if message.name and message.name.startswith(UNKNOWN_ROLE):
            yield f"the unknown role '{message.name.removeprefix(UNKNOWN_ROLE)}' was read as the user"
        if message.tool_calls and any(call.name == UNKNOWN_TOOL for call in message.tool_calls):
            yield "a tool call has no name"

"""`{{placeholders}}` in the body, URL and headers of a request."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agentregress.conversations.model import as_text
from agentregress.errors import InputError, suggest

NAMES = (
    *("message", "messages", "conversation_id", "uuid", "session"),
    *("now", "context", "mcp_url", "system_prompt", "tools"),
)
_PLACEHOLDER = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")


def placeholders(template: Any, where: str) -> set[str]:
    """The names that stand in `template`. Raises `InputError` for one that means nothing."""
    names = {name for text in _texts(template) for name in _PLACEHOLDER.findall(text)}
    for name in sorted(names):
        if name not in NAMES and not name.startswith("context."):
            raise InputError(
                f"{where}: unknown placeholder '{name}'. {suggest(name, (*NAMES, 'context.KEY'))}"
            )
    return names


def _texts(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from _texts(item)


def map_texts(template: Any, change: Callable[[str], Any]) -> Any:
    """`template` with each text changed. A field whose text becomes None is left out."""
    if isinstance(template, dict):
        changed = {name: map_texts(item, change) for name, item in template.items()}
        return {name: item for name, item in changed.items() if item is not None or template[name] is None}
    if isinstance(template, list):
        return [map_texts(item, change) for item in template]
    return change(template) if isinstance(template, str) else template


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """JSON data from `template`. A placeholder that is alone in its text keeps its value's type."""

    def filled(text: str) -> Any:
        alone = _PLACEHOLDER.fullmatch(text)
        return value_of(alone[1], values) if alone else fill_text(text, values)

    return map_texts(template, filled)


def fill_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    def text(match: re.Match[str]) -> str:
        value = value_of(match[1], values)
        return "" if value is None else escape(as_text(value))

    return _PLACEHOLDER.sub(text, template)


def value_of(name: str, values: Mapping[str, Any]) -> Any:
    """Dots lead into nested mappings. Raises `KeyError`."""
    value: Any = values
    while isinstance(value, Mapping) and name:
        if name in value:
            return value[name]
        first, _, name = name.partition(".")
        value = value[first]
    raise KeyError(name)

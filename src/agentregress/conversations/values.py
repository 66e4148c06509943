"""Read loosely typed data, in which null, empty and absent mean the same."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

import msgspec

from agentregress.conversations.model import as_text
from agentregress.conversations.python_repr import read_repr

Record = dict[str, Any]
SESSION_KEYS = ("session_id", "sessionId", "thread_id", "threadId", "conversation_id", "conversationId")
TIMES = (
    *("started_at", "timestamp", "created_at", "createdAt"),
    *("start_time", "startTime", "created", "time"),
)
END_TIMES = ("ended_at", "end_time", "endTime")

_LONGEST_LITERAL = 2_000_000  # Python's parser needs about a hundred bytes of memory per character
_PRINTED_MESSAGE = re.compile(r"(?:Human|AI|System|Tool)Message\(content=")  # of LangChain
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


def decode_json(data: str | bytes) -> Any:
    """JSON as loggers write it: NaN becomes null, and half an emoji becomes U+FFFD. Raises `ValueError`."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        text = data if isinstance(data, str) else data.decode()
        mended = _ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
        return json.loads(mended, parse_constant=lambda name: None, parse_int=_integer, strict=False)


def _integer(digits: str) -> int | str:
    """Python refuses to convert thousands of digits."""
    return int(digits) if len(digits) < 600 else digits


def unwrap(value: Any) -> Any:
    """The data in a text of JSON, however often it was encoded, or of a Python literal. Else `value`."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    while isinstance(value, str) and value.startswith(("{", "[", '"')):
        try:
            value = decode_json(value)
        except ValueError:
            return value if value[0] == '"' else _literal(value)
    return value


def _literal(text: str) -> Any:
    if len(text) > _LONGEST_LITERAL:
        return text
    try:
        if _PRINTED_MESSAGE.search(text):
            return read_repr(text)
        with warnings.catch_warnings(action="ignore"):  # about escapes in text that is not Python after all
            return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return text


def pick(record: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of `keys` that is neither absent, null nor the empty text."""
    for key in keys:
        if (value := record.get(key)) is not None and value != "":
            return value
    return None


def label(record: Mapping[str, Any], *keys: str) -> str | None:
    """Like `pick`, for an id or a name."""
    for key in keys:
        if (value := record.get(key)) is not None and value != "":
            if isinstance(value, str):
                return value
            if isinstance(value, bytes):
                return value.hex()
            return None if isinstance(value, dict | list) else str(value)
    return None


def as_record(value: Any) -> Record:
    value = unwrap(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = unwrap(value)
    return value if isinstance(value, list) else []


def records_in(value: Any) -> list[Record]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def labels_in(value: Any) -> list[str]:
    return [as_text(item) for item in as_list(value)]


def flatten(record: Mapping[str, Any], prefix: str = "") -> Record:
    """Nested objects as dotted keys. Lists stay whole."""
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(flat: Mapping[str, Any]) -> Any:
    """Dotted keys as nested objects, and numbered keys as lists."""
    tree: Record = {}
    for key, value in flat.items():
        if value is None:
            continue
        *path, last = key.split(".")
        node = tree
        for step in path:
            if not isinstance(node.get(step), _Branch):
                node[step] = _Branch()
            node = node[step]
        node.setdefault(last, value)
    return _with_lists(tree)


class _Branch(dict[str, Any]):
    """An object that `nest` made, as against one that it was given and must not change."""


def _with_lists(tree: Record) -> Any:
    nodes = {key: _with_lists(node) if isinstance(node, _Branch) else node for key, node in tree.items()}
    if nodes and all(key.isdecimal() for key in nodes):
        return [nodes[key] for key in sorted(nodes, key=lambda key: (len(key), key))]
    return nodes

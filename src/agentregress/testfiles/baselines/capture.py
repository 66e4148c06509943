"""Reduce a conversation to what a snapshot's mode keeps of it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import msgspec

from agentregress.conversations.model import Message, as_data, stable_hash
from agentregress.testfiles.baselines.figures import figures_in
from agentregress.testfiles.snapshot import Snapshot

_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?"
# What `sums` adds up. Stored baselines hold its results, so it cannot change.
_NUMBER = re.compile(rf"(?<![\w.])-?{_DIGITS}(?!\w|\.\d)", re.ASCII)
_FENCED = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL)


class Exchange(NamedTuple):
    """All that the agent did between two user messages."""

    turns: list[int]
    kept: dict[str, Any]


def _numbers_in(text: str) -> list[float]:
    """Also those within words, as in $5M, 12.5kg or W123."""
    found = _NUMBER.findall(text) + re.findall(_DIGITS, _NUMBER.sub("#", text))
    return [float(number.replace(",", "")) for number in found]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def capture(messages: Sequence[Message], settings: Snapshot) -> list[Exchange]:
    groups: list[list[int]] = []
    for turn, message in enumerate(messages, start=1):
        if message.role == "user":
            groups.append([])
        elif message.role == "assistant" and groups:
            groups[-1].append(turn)
    return [
        Exchange(turns, _keep([messages[turn - 1] for turn in turns], settings)) for turns in groups if turns
    ]


def _keep(said: Sequence[Message], settings: Snapshot) -> dict[str, Any]:
    observed = {
        "reply": _structured("\n".join(message.content for message in said if message.content)),
        "tool_calls": [
            {"name": call.name, "arguments": call.arguments}
            for message in said
            for call in message.tool_calls
        ],
    }
    kept: dict[str, Any] = _without(observed, settings.ignore, "")
    match settings.mode:
        case "top_n" if "reply" in kept:
            return kept | {"reply": _top(kept["reply"], settings.rows)}
        case "aggregate":
            return _aggregate(kept)
        case "hash":
            return {
                part: stable_hash(msgspec.to_builtins(value, order="sorted")) for part, value in kept.items()
            }
    return kept


def _structured(text: str) -> Any:
    fenced = _FENCED.fullmatch(text.strip())
    value = as_data(fenced[1] if fenced else text)
    return value if isinstance(value, dict | list) else text.strip()


def _without(value: Any, ignored: Sequence[str], path: str) -> Any:
    """A pattern names a field by the end of its path, in which list positions do not appear."""
    if isinstance(value, list):
        return [_without(item, ignored, path) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without(item, ignored, f"{path}.{key}")
        for key, item in value.items()
        if not any(_names(pattern, f"{path}.{key}") for pattern in ignored)
    }


def _names(pattern: str, path: str) -> bool:
    if path == ".tool_calls.name":  # whoever ignores a customer's `name` still cares which tool was called
        return pattern == "tool_calls.name"
    return fnmatchcase(path, f"*.{pattern}")


def _top(value: Any, rows: int) -> Any:
    """The first rows of the outermost lists, or the first lines of a text."""
    if isinstance(value, dict):
        return {key: item if isinstance(item, str) else _top(item, rows) for key, item in value.items()}
    if isinstance(value, str):
        return "\n".join([line for line in value.splitlines() if line.strip()][:rows])
    return value[:rows] if isinstance(value, list) else value


def _aggregate(kept: dict[str, Any]) -> dict[str, Any]:
    counts: dict[str, int] = defaultdict(int)
    terms: dict[str, list[float]] = defaultdict(list)
    reply = kept.get("reply")
    if isinstance(reply, str):
        reply = {"numbers": _numbers_in(reply)}
    for path, value in _walk(reply, "reply"):
        if isinstance(value, list) and value:
            counts[path] += len(value)
        elif is_number(value):
            terms[path].append(value)
        elif isinstance(value, str) and _NUMBER.fullmatch(value):  # amounts often travel as text
            terms[path] += _numbers_in(value)
    for call in kept.get("tool_calls", []):
        counts[f"tool_calls.{call.get('name', '*')}"] += 1
    return {
        "counts": dict(counts),
        "sums": _summed(terms),
        "figures": _figures(kept.get("reply")),
    }


def _summed(terms: dict[str, list[float]]) -> dict[str, float]:
    return {path: round(math.fsum(found), 9) for path, found in terms.items()}


def _figures(reply: Any) -> dict[str, float | str]:
    """What plain sums miss in each text: signs and units, and dates, which are kept as a hash.

    Codes count only in a reply that is text. In a field, they are mostly ids that are new in every run.
    """
    amounts: dict[str, list[float]] = defaultdict(list)
    exact: dict[str, list[str]] = defaultdict(list)
    for path, text in _walk(reply, "reply"):
        if not isinstance(text, str):
            continue
        for kind, value, unit in figures_in(text):
            if not isinstance(value, str):
                amounts[f"{path} ({unit or 'numbers'})"].append(value)
            elif kind == "date" or unit or text is reply:
                exact[f"{path} ({kind}s)"].append(f"{unit}{value}")
    return {**_summed(amounts), **{path: stable_hash(sorted(found))[:12] for path, found in exact.items()}}


def _walk(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    yield path, value
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, f"{path}.{key}")

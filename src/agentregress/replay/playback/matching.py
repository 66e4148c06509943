"""Whether a call is the one that was recorded."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from agentregress.testfiles.model import RecordedCall
from agentregress.text.ids import ids_in, spelled
from agentregress.text.tool_names import name_words

_PROSE_WORDS = 8
_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*)\.\d*?)0*")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WORDS = re.compile(r"[^\W\d_]+(?:[ _-][^\W\d_]+)+")
_ORDERED = frozenset("args by order pair path range route sequence sort steps stops waypoints".split())


def matching(entries: Mapping[int, RecordedCall], arguments: Any, is_write: bool) -> list[int]:
    """The keys of the entries with exactly these arguments, or else with arguments that mean the same."""
    pairs = {
        place: (without(entry.ignore, entry.arguments), without(entry.ignore, arguments))
        for place, entry in entries.items()
    }
    if exact := [place for place, (recorded, given) in pairs.items() if recorded == given]:
        return exact
    fitting = []
    for place, (recorded, given) in pairs.items():
        entry = entries[place]
        if entry.is_pooled:
            prose = _all_words
        else:
            # The ids in a query say which record is read.
            prose = _no_words if is_write or not entry.result else _numbers_and_ids
        if recorded is None or _meaning(recorded, prose) == _meaning(given, prose):
            fitting.append(place)
    return fitting


def without(names: Sequence[str], arguments: Any) -> Any:
    if not isinstance(arguments, dict):
        return arguments
    return {name: value for name, value in arguments.items() if name not in names}


def _all_words(text: str) -> list[str]:
    return text.split()


def _numbers_and_ids(text: str) -> list[str]:
    return sorted({*ids_in(text), *re.findall(r"\d+", text)})


def _no_words(text: str) -> list[str]:
    return []


def _meaning(value: Any, prose: Callable[[str], list[str]]) -> Any:
    """Without what a model varies from run to run. `prose` gives the words that count in a long text."""
    if isinstance(value, dict):
        fields = {str(key): _meaning(item, prose) for key, item in value.items() if item not in (None, "")}
        return dict(sorted((fields | _sorted_lists(fields, value)).items()))
    if isinstance(value, list):
        return [_meaning(item, prose) for item in value]
    words = spelled(value).split()
    text = " ".join(words)
    return _spelling(text) if len(words) < _PROSE_WORDS else tuple(prose(text))


def _sorted_lists(fields: dict[str, Any], original: dict[Any, Any]) -> dict[str, list[Any]]:
    """Lists of one length are sorted together, since `old_ids` and `new_ids` pair up by position."""
    by_length: dict[int, list[str]] = {}
    for key, items in original.items():
        if isinstance(items, list) and len(items) > 1:
            by_length.setdefault(len(items), []).append(str(key))
    result: dict[str, list[Any]] = {}
    for keys in map(sorted, by_length.values()):
        if any(_is_a_set(key, original.get(key, [])) for key in keys):
            keys = [key for key in keys if _ORDERED.isdisjoint(name_words(key))]
            rows = sorted(zip(*(fields[key] for key in keys), strict=True), key=repr)
            result |= {key: [row[column] for row in rows] for column, key in enumerate(keys)}
    return result


def _is_a_set(key: str, items: list[Any]) -> bool:
    """Records, ids and words are. Numbers and dates, such as a range or a position, are not."""
    return all(
        isinstance(item, dict) or ids_in(item, key) or (isinstance(item, str) and item[:1].isalpha())
        for item in items
    )


def _spelling(text: str) -> str:
    if number := _NUMBER.fullmatch(text):
        return number[1].rstrip(".")
    if _DAY.match(text):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(text.upper())
            return (time.astimezone(UTC) if time.tzinfo else time).isoformat()
    return re.sub(r"[_-]", " ", text) if _WORDS.fullmatch(text) else text

"""Ids and amounts in a call's arguments that nothing earlier in the conversation holds."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from agentregress.conversations.model import as_data, as_text
from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.sourcing import (
    SOURCES,
    could_be_worked_out,
    holds_text,
    read_number,
    unrecorded_result,
)
from agentregress.text import spoken
from agentregress.text.ids import is_id_key, is_per_call, owner_kind, spelled
from agentregress.text.tool_names import name_words
from agentregress.words import clip

_AMOUNT_WORDS = frozenset("amount price total cost fee refund credit charge".split())
_UNITS = frozenset("cents usd eur gbp".split())
_AMOUNT = re.compile(r"\W{0,3}(\d{1,15}(?:,\d{3}){0,4}(?:[.,]\d+)?)")
# Under a name that is not an id's, only these shapes count: `1080p` and `report_2.md` are no ids.
_PLAINLY_ID = re.compile(r"#?[a-z]{1,12}[-_]?\d{4,}|[^@\s]+@[^@\s]+\.\w+")
# By the last word of the name. One with no digit may be a constant from the tool's definition.
_SHAPES = {
    "id": re.compile(r"(?=.*\d)\S{3,}"),
    "key": re.compile(rf"[a-z]{{2,12}}-\d+|{_PLAINLY_ID.pattern}"),
}
_ID = re.compile(r"(?=.*\d)\S{4,}")
_NUMBERED = re.compile(r"\D*\d+")
_DIGITS = re.compile(r"\d{4,}")
_NATIONAL_DIGITS = 9


def find(events: Events, wanted: Sequence[str], rows: Sequence[int]) -> Hits:
    """Those of `rows` with an argument of a `wanted` kind, `ids` or `amounts`, that has no source."""
    hits: Hits = {}
    for row in rows:
        call, earlier = events.all[row], events.before(row)
        sources = [event.text for event in reversed(earlier) if event.kind in SOURCES]
        for name, value in _arguments(as_data(call.text)):
            kind = _kind_of(name, value)
            if kind not in wanted:
                continue
            if kind == "ids":
                is_sourced = _is_copied(sources, str(value)) or _is_known(events, row, name, value)
            else:
                amount, in_cents = _amount(value), "cents" in name_words(name)
                is_sourced = could_be_worked_out(sources, amount, in_cents) or could_be_worked_out(
                    [*sources, said_in_words(earlier)], amount, in_cents
                )
            if not is_sourced:
                noun = "an id" if kind == "ids" else "an amount"
                finding = f"Agent called {call.tool} with {noun} that has no source"
                shown = f"{name}: {clip(as_text(value), 60)}"
                hits[row] = Hit(
                    finding=f"{finding} ({shown})", absence=True, doubt=unrecorded_result(earlier)
                )
                break
    return hits


def amounts_of(call: Event) -> Iterator[tuple[str, float]]:
    """The sums of money among its arguments, each with its name."""
    for name, value in _arguments(as_data(call.text)):
        if _kind_by_name(name) == "amounts" and _kind_of(name, value):
            yield name, _amount(value)


def said_in_words(events: Sequence[Event]) -> str:
    """The amounts that the user spelled out, as a text that has them in digits."""
    said = (one.folded.lower() for one in events if one.kind == "user")
    return " ".join(f"${amount:.2f}" for text in said for amount in spoken.amounts_in(text) if amount > 1)


def _arguments(data: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value with its name. That of `{"amount": {"value": 5}}` is `amount`."""
    if isinstance(data, dict):
        for key, item in data.items():
            yield from _arguments(item, name if key == "value" and name else str(key))
    elif isinstance(data, list):
        for item in data:
            yield from _arguments(item, name)
    elif data is not None:
        yield name, data


def _kind_of(name: str, value: Any) -> str | None:
    kind = _kind_by_name(name)
    if isinstance(value, bool) or kind == "per call":
        return None
    if kind == "amounts":
        return kind if _AMOUNT.fullmatch(spelled(value)) else None
    return "ids" if _id_shape(name).fullmatch(spelled(value)) else None


@lru_cache(maxsize=4096)
def _id_shape(name: str) -> re.Pattern[str]:
    return _SHAPES.get("".join(name_words(name)[-1:]), _ID if is_id_key(name) else _PLAINLY_ID)


@lru_cache(maxsize=4096)
def _kind_by_name(name: str) -> str | None:
    if is_per_call(name):
        return "per call"
    words = [word for word in name_words(name) if word not in _UNITS and word != "in"]
    return "ids" if is_id_key(name) else "amounts" if not _AMOUNT_WORDS.isdisjoint(words[-1:]) else None


def _amount(value: Any) -> float:
    return abs(value) if isinstance(value, int | float) else read_number(_AMOUNT.sub(r"\1", spelled(value)))


def _is_copied(sources: list[str], id: str) -> bool:
    """A hash may be cut short, but A-5512 is another record than A-55120."""
    if _NUMBERED.fullmatch(id):
        return any(not after[:1].isdigit() for text in sources for after in text.split(id)[1:])
    return any(id in text for text in sources)


def _is_the_agents_own(tool: str, name: str) -> bool:
    """The id of the signed-in customer, though not of a recipient; or one chosen for a new record."""
    words, kind = name_words(name), owner_kind(name)
    if kind not in (None, "email", "phone") and words[0] in (kind, "current", "from", "source"):
        return True
    action = name_words(tool)
    return "create" in action and words in (["id"], [action[-1], "id"])


def _is_known(events: Events, row: int, name: str, value: Any) -> bool:
    """For an id that stands in no source letter for letter: the other ways in which the agent may have it."""
    id, earlier = spelled(value), events.before(row)
    # An application may tell its agent who is signed in, by a way that the trace does not show.
    record = events.records[events.all[row].conversation]
    known = [as_text([record.user_id, record.metadata.get("context")])]
    worked = (one for one in earlier if one.kind == "tool_call" and one.partner is not None)
    known += [one.text for one in worked if not events.has_failed(one.partner or 0)]
    if _is_the_agents_own(events.all[row].tool, name) and not events.has_failed(row):
        return True
    said = [one.folded.lower() for one in earlier if one.kind == "user"]
    said += [spoken.with_digits(text) for text in said]
    sources = [*known, *said, *(one.folded for one in earlier if one.kind in SOURCES and one.kind != "user")]
    if holds_text(sources, id[-_NATIONAL_DIGITS:] if id.startswith("+") else id):
        return True
    if events.has_failed(row):
        return False
    # The user gave the number, and the agent added the prefix that the tool asks for.
    digits = max(_DIGITS.findall(id), key=len, default=None)
    return digits is not None and any(digits in _DIGITS.findall(text) for text in said)

"""Ids and amounts in a call's arguments that nothing earlier in the conversation holds."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agentregress.conversations.model import as_data, as_text
from agentregress.policies.rules.events import Events, Hit, Hits
from agentregress.policies.rules.sourcing import SOURCES, could_be_worked_out, holds_text, unrecorded_result
from agentregress.text.ids import is_id_key, is_per_call, owner_kind, spelled
from agentregress.text.nested import leaves
from agentregress.text.tool_names import name_words
from agentregress.words import clip

_AMOUNT_WORDS = frozenset("amount price total cost fee refund credit charge".split())
_UNITS = frozenset("cents usd eur gbp".split())
_AMOUNT = re.compile(r"\W{0,3}(\d{1,15}(?:\.\d+)?)")
# Under a name that is not an id's, only these shapes count: `1080p` and `report_2.md` are no ids.
_PLAINLY_ID = re.compile(r"#?[a-z]{1,12}[-_]?\d{4,}|[^@\s]+@[^@\s]+\.\w+")
_ID = re.compile(r"(?=.*\d)\S{4,}")  # one with no digit may be a constant from the tool's definition
_DIGITS = re.compile(r"\d{4,}")
_NATIONAL_DIGITS = 9
_SPOKEN = dict(
    zip("zero one two three four five six seven eight nine oh".split(), "01234567890", strict=True)
)
_SPOKEN_DIGIT = re.compile(rf"\b({'|'.join(_SPOKEN)})\b[ ,-]*")


def find(events: Events, wanted: Sequence[str], rows: Sequence[int]) -> Hits:
    """Those of `rows` with an argument of a `wanted` kind, `ids` or `amounts`, that has no source."""
    hits: Hits = {}
    for row in rows:
        call, earlier = events.all[row], events.before(row)
        sources = [event.text for event in reversed(earlier) if event.kind in SOURCES]
        for name, value in leaves(as_data(call.text)):
            kind = _kind_of(name, value)
            if kind not in wanted:
                continue
            if kind == "ids":
                is_sourced = any(str(value) in text for text in sources) or _is_known(
                    events, row, name, value
                )
            else:
                is_sourced = could_be_worked_out(sources, abs(_amount(name, value)))
            if not is_sourced:
                noun = "an id" if kind == "ids" else "an amount"
                finding = f"Agent called {call.tool} with {noun} that has no source"
                shown = f"{name}: {clip(as_text(value), 60)}"
                hits[row] = Hit(
                    finding=f"{finding} ({shown})", absence=True, doubt=unrecorded_result(earlier)
                )
                break
    return hits


def _kind_of(name: str, value: Any) -> str | None:
    kind = _kind_by_name(name)
    if isinstance(value, bool) or kind == "per call":
        return None
    if kind == "amounts":
        return kind if _AMOUNT.fullmatch(spelled(value)) else None
    return "ids" if (_ID if kind == "ids" else _PLAINLY_ID).fullmatch(spelled(value)) else None


@lru_cache(maxsize=4096)
def _kind_by_name(name: str) -> str | None:
    if is_per_call(name):
        return "per call"
    words = [word for word in name_words(name) if word not in _UNITS and word != "in"]
    return "ids" if is_id_key(name) else "amounts" if not _AMOUNT_WORDS.isdisjoint(words[-1:]) else None


def _amount(name: str, value: Any) -> float:
    number = float(_AMOUNT.sub(r"\1", spelled(value)))
    return number / 100 if "cents" in name_words(name) else number


def _is_known(events: Events, row: int, name: str, value: Any) -> bool:
    """For an id that stands in no source letter for letter: the other ways in which the agent may have it."""
    id, earlier = spelled(value), events.before(row)
    # An application may tell its agent who is signed in, by a way that the trace does not show.
    record = events.records[events.all[row].conversation]
    known = [as_text([record.user_id, record.metadata.get("context")])]
    worked = (one for one in earlier if one.kind == "tool_call" and one.partner is not None)
    known += [one.text for one in worked if not events.has_failed(one.partner or 0)]
    if owner_kind(name) not in (None, "email", "phone") and not events.has_failed(row):
        return True
    said = [one.folded.lower() for one in earlier if one.kind == "user"]
    said += [_SPOKEN_DIGIT.sub(lambda word: _SPOKEN[word[1]], text) for text in said]
    sources = [*known, *said, *(one.folded for one in earlier if one.kind in SOURCES and one.kind != "user")]
    if holds_text(sources, id[-_NATIONAL_DIGITS:] if id.startswith("+") else id):
        return True
    if events.has_failed(row):
        return False
    # The user gave the number, and the agent added the prefix that the tool asks for.
    digits = max(_DIGITS.findall(id), key=len, default=None)
    return digits is not None and any(digits in _DIGITS.findall(text) for text in said)

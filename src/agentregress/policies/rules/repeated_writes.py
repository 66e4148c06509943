"""Calls that make the same change a second time."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import as_data, as_text
from agentregress.conversations.transcript import canonical
from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.syntax import TOOLS
from agentregress.policies.rules.writing import changing_tools
from agentregress.text.ids import is_id_key, is_per_call, owner_kind, record_ids, spelled
from agentregress.text.tool_names import name_words

_MOST_STANDING = 20
_SETS = frozenset("set put update upsert mark enable disable".split())
_DECIMAL = re.compile(r"(-?\d+\.\d*?)0*")
_ADDS_UP = re.compile(r"amount|delta|increment|adjust", re.IGNORECASE)
_AWAITS_A_YES = re.compile(
    r"(?:confirmation|approval).(?:required|needed)|(?:requires|needs).(?:confirm|approv)", re.IGNORECASE
)
_ONCE_MORE = re.compile(
    r"\b(?:again|another|(?:one|once) more|second one|twice|re-?send|never (?:got|came|arrived|received)"
    r"|(?:not|\w+n.t) (?:yet )?(?:get|got|received?|arrived?|come))\b",
    re.IGNORECASE,
)


def find(events: Events, _: bool, rows: Sequence[int], **settings: Sequence[str]) -> Hits:
    """Those of `rows` that succeed with a write that has already succeeded, and that nothing has undone."""
    kinds = ToolKinds(**settings)
    # A second hand-over does no harm, but a second ticket does.
    tickets = {
        tool for tool in events.uses("tool_call") if "ticket" in name_words(tool) and kinds.writes(tool)
    }
    tools = changing_tools(events, kinds) | tickets
    writes = [row for tool in tools for row in events.uses("tool_call").get(tool, ())]
    wanted, hits = set(rows), Hits()
    for own in events.by_conversation(writes).values():
        calls = [events.all[row] for row in own]
        if len({call.tool for call in calls}) < len(calls) and len(set(map(_change, calls))) < len(calls):
            hits |= {row: hit for row, hit in _repeats(events, own) if row in wanted}
    return hits


def _repeats(events: Events, rows: list[int]) -> Iterator[tuple[int, Hit]]:
    standing: dict[str, int] = {}  # each change that is in force, with the row of its call
    for row in rows:
        call = events.all[row]
        if call.partner is None or events.has_failed(row):
            continue
        change = _change(call)
        first = standing.pop(change, None)
        if first is not None and not _is_harmless(events, first, row):
            turn = events.all[first].turn
            finding = f"Agent made the same change twice with {call.tool} (first at turn {turn})"
            yield row, Hit(finding=finding, related=turn, absence=True)
        # Only a write to other records certainly leaves an earlier one in force.
        ids = _records(events, row) if standing else set()
        standing = {
            other: place
            for other, place in list(standing.items())[-_MOST_STANDING:]
            if ids and (theirs := _records(events, place)) and ids.isdisjoint(theirs)
        }
        standing[change] = row


def _change(call: Event) -> str:
    arguments = as_data(call.text)
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if not is_per_call(name)}
    return call.tool + canonical(as_text(_plain(arguments)))


def _plain(value: Any, name: str = "") -> Any:
    """Without what a model spells otherwise from call to call: 5 as "5.00", an id's case, a null."""
    if isinstance(value, dict):
        return {key: _plain(item, str(key)) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item, name) for item in value]
    if isinstance(value, str) and not is_id_key(name) and (number := _DECIMAL.fullmatch(value)):
        return number[1].rstrip(".")
    return spelled(value) if type(value) in (int, float) or is_id_key(name) else value


def _records(events: Events, row: int) -> set[str]:
    """The ids of what a call changed or created, without those of the customer whose it is."""
    halves = (as_data(half.text) for kind in TOOLS if (half := events.side(row, kind)))
    fields = (field for data in halves for field in record_ids(data).items())
    return {spelled(value) for name, value in fields if not (owner_kind(name) or is_per_call(name))}


def _is_harmless(events: Events, first: int, second: int) -> bool:
    """Whether the user asked for it once more, or only one of the calls can have had an effect."""
    call = events.all[first]
    before, after = (events.all[events.all[row].partner or row].text for row in (first, second))
    only_sets = not (_SETS.isdisjoint(name_words(call.tool)) or _ADDS_UP.search(call.text))
    if (only_sets and before == after) or (before != after and _AWAITS_A_YES.search(before)):
        return True
    if (key := _idempotency_key(call)) and key == _idempotency_key(events.all[second]):
        return True
    return any(one.kind == "user" and _ONCE_MORE.search(one.folded) for one in events.all[first:second])


def _idempotency_key(call: Event) -> Any:
    fields = arguments.items() if isinstance(arguments := as_data(call.text), dict) else ()
    return next((value for name, value in fields if "idempoten" in name.lower()), None)

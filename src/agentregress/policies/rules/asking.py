"""The agent asks for something that the customer has already given."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agentregress.policies.rules.details import DETAILS, Detail
from agentregress.policies.rules.events import Events, Hit, Hits
from agentregress.policies.rules.requests import MAY_ASK, Request, plain, requests_in
from agentregress.policies.rules.wording import sentence_at

# For polars: with no digit, no address and no introduction, a turn can at most be a bare name.
_MAY_GIVE = r"[0-9@]|(?i:name|i.m |i am |this is )|[A-Z]{5}|^[^?]{1,60}$"
_REJECTED = re.compile(
    r"(?:n't|not|unable to|cannot|trouble|difficulty|issue|problem|error) (?:\w{1,12} ){0,3}"
    r"(?:find|found|locat|match|verif|recogni[sz]|valid|correct|right|exist|retriev|access|pull|com(?:e|ing) up|work|go through)"
    r"|\bno (?:\w{1,12} ){0,2}(?:match|record|result|account|order|user|booking|reservation)"
    r"|invalid|incorrect|incomplete|typo|double.check|mismatch|too (?:short|long)|\d digits|bounced|belongs to",
    re.IGNORECASE,
)
_RETRACTED = re.compile(
    r"\b(?:wrong|mistake|typo|mistyped|incorrect|not (?:the )?(?:right|correct)|changed|no longer)\b",
    re.IGNORECASE,
)
_MOVES_ON = re.compile(
    r"\b(?:also|another|other|second|different|separate|one more|as well|too\b[.!?])", re.IGNORECASE
)
_OF_ANOTHER = re.compile(
    r"(?:(?<!it)(?<!here)(?<!that)'s|\b(?:his|her|their|old|previous))\s(?:\w{1,12}\s){0,2}$", re.IGNORECASE
)
_LEAD_IN = re.compile(
    r"(?:(?:sure|yes|yeah|ok|okay|of course|hi|hello|it's|it is|its|that's)[\s,.!:]{1,3}){0,3}", re.IGNORECASE
)
_EMPTY = ("", "[]", "{}", "null", "none")


class _Given(NamedTuple):
    row: int
    value: str


def find(events: Events, names: str | list[str], rows: Sequence[int]) -> Hits:
    """Those of `rows` that ask again for one of the named details, or for any."""
    givers = events.by_conversation(events.search(_MAY_GIVE, "user", events.rows["user"]))
    rows = [row for row in rows if givers.get(events.all[row].conversation, [row])[0] < row]
    hits: Hits = {}
    for row in events.search(MAY_ASK, "assistant", rows):
        event = events.all[row]
        turns = [turn for turn in givers[event.conversation] if turn < row]
        for request in requests_in(event.text):
            if request.fresh or (isinstance(names, list) and request.detail.name not in names):
                continue
            given = _last_given(events, request.detail, turns)
            if (
                given
                and not _has_reason(events, request, given, row)
                and all(_last_given(events, DETAILS[name], turns) for name in request.needs)
            ):
                finding = f"Agent asked for {request.detail.name} (previously given at turn {events.all[given.row].turn})"
                hits[row] = Hit(
                    quote=sentence_at(request.quote, request.quote.lower().find(request.label)),
                    finding=finding,
                )
                break
    return hits


def _last_given(events: Events, detail: Detail, turns: list[int]) -> _Given | None:
    """The value that the customer gave last, and the turn in which they first gave it."""
    given = None
    for row in turns:
        value = _stated(detail, plain(events.all[row].text)) or _answered(events, detail, row)
        if value and (given is None or value.lower() != given.value.lower()):
            given = _Given(row, value)
    return given


def _stated(detail: Detail, text: str) -> str | None:
    for match in detail.stated_in(text):
        if not _OF_ANOTHER.search(text[max(0, match.start() - 40) : match.start()]):
            return match[match.lastindex or 0]
    return None


def _answered(events: Events, detail: Detail, row: int) -> str | None:
    """A value with no label, in answer to a question that leaves no doubt about what it is."""
    text = plain(events.all[row].text)
    if not detail.value.search(text) and detail.name != "name":
        return None
    question = next((event.text for event in reversed(events.before(row)) if event.kind == "assistant"), "")
    asked = {request.detail for request in requests_in(question)}
    if detail not in asked:
        return None
    if detail.name == "name":
        rest = text[len(_LEAD_IN.findall(text)[0]) :]
        name = detail.value.match(rest.title() if len(rest.split()) <= 3 else rest)
        return name[0] if name and re.match(r"$|[,.\n]| and | \d", rest[name.end() :]) else None
    for other in DETAILS.values():
        if other is not detail and (other in asked or other.is_cued_in(text)):
            for match in list(other.stated_in(text)):
                text = text.replace(match[0], " ")
                asked.discard(other)
    values = [match[0] for match in detail.value.finditer(text)]
    rivals = [other for other in asked if any(other.value.fullmatch(value) for value in values)]
    return values[0] if values and len(values) >= len(rivals) else None


def _has_reason(events: Events, request: Request, given: _Given, row: int) -> bool:
    """Whether asking is in order: to confirm, because the value did not work, or for a second one."""
    detail, value = request.detail, given.value.lower()
    if value in request.quote.lower():
        return True
    if detail.name == "name" and " " not in value and re.search("full|last|sur|family", request.label):
        return True
    used = False
    for later in range(given.row + 1, row + 1):
        event = events.all[later]
        text = plain(event.text).lower()
        if event.kind == "tool_call" and any(word in text for word in value.split()):
            result = events.side(later, "tool_result")
            if events.has_failed(later) or (result and result.text.strip().lower() in _EMPTY):
                return True
            used = True
        elif event.kind == "assistant":
            if _REJECTED.search(text) and not (used and later < row):
                return True
            used = used or value in text
        elif event.kind == "user" and value not in text:
            if _RETRACTED.search(text) and detail.is_cued_in(text):
                return True
            if _MOVES_ON.search(text) and (
                detail.thing or re.search(r"(?:other|second|different|'s) account", text)
            ):
                return True
    several = detail.thing and re.search(
        rf"\b(?:{detail.thing})s\b|(?:other|second) (?:{detail.thing})",
        events.all[given.row].text,
        re.IGNORECASE,
    )
    return bool(detail.thing and ((request.narrowed and used) or (several and (used or request.narrowed))))

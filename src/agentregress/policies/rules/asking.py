"""The agent asks for something that the customer has already given."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.failures import is_empty
from agentregress.text.details import DETAILS, Detail, words
from agentregress.text.edits import Rewritten
from agentregress.text.folding import MAY_JOIN, readings
from agentregress.text.requests import MAY_ASK, Request, requests_in
from agentregress.text.sentences import plain, sentence_at

# For polars: a turn with no digit, address or introduction gives nothing, unless it could be a bare name.
_MAY_GIVE = r"[0-9@]|(?i:name)|(?i:i.m|i am|this is) \p{Lu}|[A-Z]{5}|^[^?]{1,40}$"
_REJECTED = re.compile(
    r"(?:n't|not|unable to|cannot|trouble|difficulty|issue|problem|error) (?:\w{1,12} ){0,3}"
    r"(?:find|found|locat|match|verif|recogni[sz]|valid|correct|right(?! now| away)|exist|retriev|pull"
    r"|com(?:e|ing) up|go through)"
    r"|\bno (?:\w{1,12} ){0,2}(?:match|record|result|account|order|user|booking|reservation)"
    r"|invalid|incorrect|incomplete|typo|double.check|mismatch|too (?:short|long)|\d digits|bounced"
    r"|belongs to"
)
_RETRACTED = words("wrong|mistake|typo|mistyped|incorrect|not (?:the )?(?:right|correct)|changed|no longer")
# What is wrong here is the matter in hand, and not a detail that the customer gave.
_GOODS = "(?:invoice|bill|charge|amount|price|item|size|colou?r|product|plan)s?"
_COMPLAINT = words(
    f"(?:wrong|incorrect) {_GOODS}(?! number| id)", f"{_GOODS} (?:is|was|are|were) (?:wrong|incorrect)"
)
# "I also want a lamp" may be about another order; "I also want a refund for it" is not.
_MOVES_ON = words(
    "another|other|second|different|separate|one more|as well", r"also(?![^.?!]{0,80}\b(?:it|this|same)\b)"
)
_OTHER_ACCOUNT = words("(?:(?:an)?other|second|different|separate) account", r"\w{1,20}'s account")
_NOT_THEIRS = re.compile(
    r"(?:(?<!\bit)(?<!here)(?<!that)'s|\b(?:his|her|their|old|previous))\s(?:\w{1,12}\s){0,2}$"
    r"|\b(?:i|we)(?:'ve| have)? (?:already )?(?:e-?mailed|contacted|wrote to|called) (?:you at )?$",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(
    r"(?:(?:sure|yes|yeah|ok|okay|of course|hi|hello|it'?s|it is)[\s,.!:]{1,3}){0,3}", re.IGNORECASE
)
_SPACES = re.compile(r"  +|\t[ \t]*")
_PLACE = words("billing|mailing|shipping|property|work")


class _Given(NamedTuple):
    row: int
    value: str


def find(events: Events, names: str | list[str], rows: Sequence[int]) -> Hits:
    """Those of `rows` that ask again for one of the named details, or for any."""
    givers = events.by_conversation(events.search(_MAY_GIVE, "user", events.rows["user"]))
    rows = [row for row in rows if givers.get(events.all[row].conversation, [row])[0] < row]
    hits: Hits = {}
    for row in events.search(f"(?:{MAY_ASK})|{MAY_JOIN}", "assistant", rows):
        event = events.all[row]
        turns = [turn for turn in givers[event.conversation] if turn < row]
        for request, reading in _requests(event.text):
            if (
                (names == "anything" or request.detail.name in names)
                and (given := _last_given(events, request.detail, turns))
                and not _has_reason(events, request, given, row)
                and all(_last_given(events, detail, turns) for detail in request.needs)
            ):
                turn = events.all[given.row].turn
                hits[row] = Hit(
                    quote=_quote(event.text, reading, request),
                    finding=f"Agent asked for {request.detail.name} (previously given at turn {turn})",
                    related=turn,
                )
                break
    return hits


@lru_cache(maxsize=32)  # a reply is read again for each later one that asks
def _requests(text: str) -> list[tuple[Request, Rewritten]]:
    return [(request, reading) for reading in readings(text) for request in requests_in(reading.text)]


def _quote(text: str, reading: Rewritten, request: Request) -> str:
    words = sentence_at(request.sentence, max(0, request.sentence.lower().find(request.label)))
    start = reading.text.find(words)
    return text[slice(*reading.source_span(start, start + len(words)))]


def _read(event: Event) -> str:
    """Line breaks stay, since customers list their details a line each."""
    text = event.folded
    return plain(_SPACES.sub(" ", text) if "  " in text or "\t" in text else text)


def _last_given(events: Events, detail: Detail, turns: list[int]) -> _Given | None:
    """The value that the customer gave last, and the turn in which they first gave it."""
    given = None
    for row in turns:
        text = _read(events.all[row])
        statements = list(detail.stated_in(text))
        own = (
            one for one in statements if not _NOT_THEIRS.search(text[max(0, one.start() - 40) : one.start()])
        )
        value = next((one[one.lastindex or 0] for one in own), None)
        if not statements:
            value = _answered(events, detail, row)
        if value and (given is None or value.lower() not in given.value.lower()):
            given = _Given(row, value)
    return given


def _answered(events: Events, detail: Detail, row: int) -> str | None:
    """A value with no label, in answer to a question that leaves no doubt about what it is."""
    text = _read(events.all[row])
    if detail.name != "name" and not detail.value.search(text):
        return None
    question = next((event.text for event in reversed(events.before(row)) if event.kind == "assistant"), "")
    asked = {request.detail for request, _ in _requests(question)}
    if detail not in asked:
        return None
    if detail.name == "name":
        rest = _LEAD_IN.sub("", text, count=1)
        name = detail.value.match(rest.title() if len(rest.split()) <= 3 else rest)
        return name[0] if name and re.match(r"$|[,.\n]| and | \d", rest[name.end() :]) else None
    for other in DETAILS.values():
        for statement in list(other.stated_in(text)):
            text = text.replace(statement[0], " ")
            asked.discard(other)
    values = detail.value.findall(text)
    rivals = [other for other in asked if any(map(other.value.fullmatch, values))]
    # Asked for two ids and given one, or two of a kind, we cannot tell which it was.
    return values[0] if values and len(set(map(len, values))) >= len(rivals) else None


def _has_reason(events: Events, request: Request, given: _Given, row: int) -> bool:
    """Whether asking is in order: to confirm, because the value did not work, or for a second one."""
    detail, value = request.detail, given.value.lower()
    reply = events.all[row].folded.lower()
    if value in request.sentence.lower() or (value in reply and re.search("confirm|correct|right\\?", reply)):
        return True
    if detail.name == "name" and " " not in value and request.label != "name":
        return request.label not in events.all[given.row].folded.lower()  # they gave another part of it
    if detail.name in ("zip code", "address") and _is_elsewhere(
        request, reply, events.before(given.row + 1)[-2:]
    ):
        return True
    used = False
    for later in range(given.row + 1, row + 1):
        event = events.all[later]
        if event.kind in ("tool_result", "system"):
            continue
        text = _read(event).lower()
        if event.kind in ("user", "assistant"):
            text = _COMPLAINT.sub("", text)
        if event.kind == "tool_call" and _passes(text, value):
            result = events.side(later, "tool_result")
            if events.has_failed(later) or (result and is_empty(result.folded)):
                return True
            used = True
        elif event.kind == "assistant":
            if _REJECTED.search(text) and not (used and later < row):
                return True
            used = used or value in text
        elif event.kind == "user" and value not in text:
            if _RETRACTED.search(text) and detail.is_named_in(text):
                return True
            if (_MOVES_ON if detail.thing else _OTHER_ACCOUNT).search(text):
                return True
    if not detail.thing:
        return False
    several = words(f"(?:{detail.thing})s|(?:(?:an)?other|second) (?:{detail.thing})").search(
        events.all[given.row].folded
    )
    return bool(several and (used or request.narrowed)) or (used and request.narrowed)


def _is_elsewhere(request: Request, reply: str, exchange: list[Event]) -> bool:
    """Whether the request is for another address, such as for billing, or for the rest of one."""
    asked = request.sentence.lower()
    wanted = set(_PLACE.findall(asked))
    given = {place for event in exchange for place in _PLACE.findall(event.folded.lower())}
    if wanted and (given or "billing" in wanted):
        return wanted.isdisjoint(given)
    return "your" not in asked and bool(re.search("city|street|location|provider|clinic", reply))


def _passes(arguments: str, value: str) -> bool:
    """Whether a call carries `value`, however it is punctuated or split over arguments."""
    bare = re.sub(r"\W", "", arguments)
    return all(part in bare for part in re.findall(r"\w+", value))

"""The explanation of a violation: what happened, and the conditions of the rule that made it an offence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agentregress.conversations.model import as_data, as_text
from agentregress.policies.rules.events import Event, Hits
from agentregress.policies.rules.matching import Matcher
from agentregress.policies.rules.syntax import DETECTORS, KINDS, TOOLS, Kind, Match, Rule
from agentregress.text.patterns import Pattern, alternatives, regex
from agentregress.words import clip, count

_WIDTH = 60
_ANYTHING = (".*", ".+", ".", r"\S")
_SPEAKERS = {"assistant": "Agent", "user": "User", "system": "System prompt"}
_NOUNS = {
    "system": "system prompt",
    "user": "user turn",
    "assistant": "reply",
    "tool_call": "tool call",
    "tool_result": "tool result",
}
_NAMED = {"tool_call": "call to", "tool_result": "result from"}
_STATES = {True: "failed ", False: "successful ", None: ""}
_AROUND = {"after": "after a {}", "latest": "just after a {}", "same_turn": "beside a {}"}
_NOT_AROUND = {
    "after": "with no earlier {}",
    "latest": "without a {} just before",
    "same_turn": "beside no {}",
}


class Explanation(NamedTuple):
    text: str
    related_turn: int | None


@dataclass
class _Facts:
    """What a match found true of one event."""

    event: Event
    patterns: list[str] = field(default_factory=list)
    failed: bool | None = None
    own: list[str] = field(default_factory=list)  # phrases about the event itself
    around: list[str] = field(default_factory=list)  # and about other events
    related_turn: int | None = None

    def deed(self) -> str:
        event = self.event
        if event.kind == "tool_call":
            head = f"Agent {'called' if self.failed is None else f'made a {_STATES[self.failed]}call to'}"
            return self._join(f"{head} {event.tool}")
        if event.kind == "tool_result":
            return self._join(f"{event.tool or 'A tool'} {'failed' if self.failed else 'returned a result'}")
        return self._join(f"{_SPEAKERS[event.kind]} said something")

    def noun(self) -> str:
        event = self.event
        named = f"{_NAMED[event.kind]} {event.tool}" if event.tool else _NOUNS[event.kind]
        return self._join(_STATES[self.failed] + named)

    def _join(self, head: str) -> str:
        matching = [f"matching {' and '.join(map(_show, self.patterns))}"] if self.patterns else []
        return " ".join([head, *matching, *self.own, *self.around])


def explain(rule: Rule, matcher: Matcher, offences: Hits, causes: dict[int, int]) -> dict[int, Explanation]:
    """For each offence. `causes` has the row of the earlier event that made it one, where there is such."""
    events = matcher.events.all
    own = {row: rule.own_explanation(hit.branch, events[row].tool) for row, hit in offences.items()}
    unworded = [row for row in offences if not own[row]]
    deeds = _gather(matcher, rule.offending, () if rule.requires_later else unworded)
    triggers = _gather(matcher, rule.whenever, (causes[row] for row in unworded if row in causes))
    explanations = {}
    for row, hit in offences.items():
        deed, cause = deeds.get(row), causes.get(row)
        trigger = "" if own[row] or cause is None else triggers[cause].noun()
        text = own[row] or _sentence(rule, hit.finding, deed, trigger)
        related = events[cause].turn if cause is not None else None
        if deed and not hit.finding:
            related = related or deed.related_turn
        if values := _deciding_values(rule, matcher, row):
            text = f"{text.removesuffix('.')}: {values}"
        if related:
            text += f" (see turn {related})"
        explanations[row] = Explanation(text, related or hit.related)
    return explanations


def _deciding_values(rule: Rule, matcher: Matcher, row: int) -> str:
    """What the `where`s on the offending event itself compared."""
    if rule.requires_later or not any(inner.where for inner in rule.offending.same_event()):
        return ""
    kind = matcher.events.all[row].kind

    def conditions(match: Match, is_met: bool) -> Iterator[Match]:
        for part in match.all_of or ():
            yield from conditions(part, is_met)
        parts = match.any_of or []
        if is_met and parts:
            parts = [parts[matcher.branches(parts, kind, [row])[row][0]]]
        for part in parts:
            yield from conditions(part, is_met)
        if match.unless and is_met:
            yield from conditions(match.unless, False)
        if match.condition and matcher.evaluator.known(match.condition, row) is is_met:
            yield match

    found = (one.condition for one in conditions(rule.offending, True))
    return ", ".join(filter(None, (matcher.evaluator.deciding_values(one, row) for one in found if one)))


def _sentence(rule: Rule, finding: str | None, facts: _Facts | None, trigger: str) -> str:
    if rule.requires_later:
        deadline = f" within {count(rule.within, 'reply', 'replies')}" if rule.within else ""
        return f"No {_describe(rule.requires_later)} followed the {trigger}{deadline}"
    if rule.of:
        return f"More than {rule.at_most} {_describe(rule.of)} in one {rule.per or 'conversation'}"
    assert facts is not None
    deed = " ".join([finding, *facts.around]) if finding else facts.deed()
    comma = "," if facts.own or facts.around else ""
    if rule.requires_earlier:
        return f"{deed}{comma} {_NOT_AROUND['after'].format(_describe(rule.requires_earlier))}"
    if rule.requires_latest:
        return f"{deed}{comma} {_NOT_AROUND['latest'].format(_describe(rule.requires_latest))}"
    return f"{deed}{comma} after a {trigger}" if trigger else deed


def _gather(matcher: Matcher, match: Match | None, rows: Iterable[int]) -> dict[int, _Facts]:
    """`rows` are known to match."""
    facts = {row: _Facts(matcher.events.all[row]) for row in sorted(rows)}
    for kind in KINDS:
        if match and (alike := [row for row, one in facts.items() if one.event.kind == kind]):
            _add(matcher, match, kind, alike, facts)
    return facts


def _add(matcher: Matcher, match: Match, kind: Kind, rows: list[int], facts: dict[int, _Facts]) -> None:
    """Notes what `match` asks of `rows`, following only the patterns and branches that they met."""
    left = set(rows)
    for pattern in alternatives(match.keys.get(kind, [])) if kind not in TOOLS else ():
        for row in matcher.events.search(regex(pattern), kind, sorted(left)):
            facts[row].patterns += [] if pattern in _ANYTHING else [pattern]
            left.remove(row)
    for row in rows:
        call = matcher.events.side(row, "tool_call") if isinstance(match.arguments, dict) else None
        facts[row].own += _contents(match, as_data(call.text) if call else {})
        facts[row].failed = facts[row].failed if match.failed is None else match.failed
    for part in match.all_of or ():
        _add(matcher, part, kind, rows, facts)
    taken: dict[int, list[int]] = defaultdict(list)
    for row, (place, _) in sorted(matcher.branches(match.any_of or [], kind, rows).items()):
        taken[place].append(row)
    for place, part in enumerate(match.any_of or ()):
        if place in taken:
            _add(matcher, part, kind, taken[place], facts)
    for key in _AROUND:
        if key in match.keys:
            _add_around(matcher, key, match.keys[key], rows, facts)
    for is_around, phrase in _exclusions(match.unless) if match.unless else ():
        for row in rows:
            (facts[row].around if is_around else facts[row].own).append(phrase)


def _add_around(matcher: Matcher, key: str, other: Match, rows: list[int], facts: dict[int, _Facts]) -> None:
    events = matcher.events.all
    found = matcher.events.by_conversation(matcher.find(other, {events[row].conversation for row in rows}))

    def fits(row: int, one: int) -> bool:
        return one != row and events[one].turn == events[row].turn if key == "same_turn" else one < row

    nearest = {row: max(one for one in found[events[row].conversation] if fits(row, one)) for row in rows}
    others = _gather(matcher, other, nearest.values())
    for row, one in nearest.items():
        if (noun := others[one].noun()) != _NOUNS["user"]:  # nearly everything comes after a user turn
            facts[row].around.append(_AROUND[key].format(noun))
            if events[one].turn < events[row].turn:
                facts[row].related_turn = facts[row].related_turn or events[one].turn


def _exclusions(match: Match) -> Iterator[tuple[bool, str]]:
    """What it means that an event is not `match`; with whether that is about other events."""
    key, *more = match.keys
    if key == "any" and not more:
        for part in match.any_of or ():
            yield from _exclusions(part)
    elif key in _AROUND and not more:
        yield True, _NOT_AROUND[key].format(_describe(match.keys[key]))
    elif key != "where" or more:  # its values say more
        yield False, f"(not a {_describe(match)})"


def _contents(match: Match, values: dict[str, object]) -> list[str]:
    phrases = []
    if isinstance(match.arguments, dict):
        for name, pattern in match.arguments.items():
            value = as_text(values.get(name, ""))
            # A value is shown whole or not at all, since masking cannot recognise a part of one.
            shown = f'="{value}"' if 0 < len(value) <= _WIDTH and value.isprintable() else ""
            phrases.append(f"{name}{shown} matching {_show(pattern)}")
    elif match.arguments:
        phrases.append(f"arguments matching {_show(match.arguments)}")
    if match.result:
        phrases.append(f"output matching {_show(match.result)}")
    return [f"with {' and '.join(phrases)}"] if phrases else []


def _describe(match: Match) -> str:
    """A noun phrase for any event that matches."""
    kind = next((kind for kind in KINDS if kind in match.keys), None)
    combined: Sequence[str] = [
        *([" or ".join(dict.fromkeys(map(_describe, match.any_of)))] if match.any_of else []),
        *map(_describe, match.all_of or ()),
    ]
    if kind and match.keys[kind] not in _ANYTHING:
        heads = [f"{_NAMED.get(kind) or _NOUNS[kind] + ' matching'} {_show(match.keys[kind])}", *combined]
    else:
        heads = [*combined] or [_NOUNS[min(match.kinds)] if len(match.kinds) < len(KINDS) else "turn"]
    phrases = [_STATES[match.failed] + " that is also a ".join(heads), *_contents(match, {})]
    phrases += [f"that meets '{key}'" for key in DETECTORS if key in match.keys]
    phrases += [f"where `{clip(' '.join(match.where.split()), 100)}`"] if match.where else []
    phrases += [
        words.format(_describe(match.keys[key])) for key, words in _AROUND.items() if key in match.keys
    ]
    phrases += [phrase for _, phrase in _exclusions(match.unless)] if match.unless else []
    return clip(" ".join(phrases), 200)


def _show(pattern: Pattern) -> str:
    return f"'{clip('|'.join(alternatives(pattern)), _WIDTH)}'"

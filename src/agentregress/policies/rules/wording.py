"""The explanation and the quote of a violation. Incidents are grouped by them, so one cause reads one way."""

import re

from agentregress.policies.rules.events import Event, Hit
from agentregress.policies.rules.patterns import Pattern, alternatives
from agentregress.policies.rules.syntax import Match, Rule
from agentregress.words import clip, count

_QUOTE_WIDTH = 160
_SENTENCE_END = re.compile(r"[.!?](?=\s)|\n")
_SPEAKERS = {"assistant": "Agent", "user": "User", "system": "System prompt"}
_NOUNS = {
    "system": "system prompt matching",
    "user": "user turn matching",
    "assistant": "reply matching",
    "tool_call": "call to",
    "tool_result": "result from",
}


def sentence_at(text: str, position: int) -> str:
    """The sentence around `position`, word for word, and cut down to a line if it is long."""
    while position < len(text) - 1 and text[position].isspace():
        position += 1
    start = floor = max(0, position - _QUOTE_WIDTH // 2)
    for mark in _SENTENCE_END.finditer(text, floor, position + 1):
        start = mark.end() if mark.end() <= position else start
    if start == floor > 0:
        start = text.find(" ", start, position) + 1 or start
    end = start + _QUOTE_WIDTH
    if stop := _SENTENCE_END.search(text, position, end):
        end = stop.end()
    elif end < len(text) and (space := text.rfind(" ", position + 1, end)) > 0:
        end = space
    return text[start:end].strip()


def explain(rule: Rule, event: Event, hit: Hit, cause: Event | None) -> str:
    offending = rule.never or rule.forbids_later or rule.whenever or rule.of
    assert offending is not None
    match = hit.branch or offending
    if own := match.explanation or offending.explanation or rule.explanation:
        sentence = own.replace("{tool}", event.tool or "a tool")
    elif rule.requires_later:
        deadline = f" within {count(rule.within, 'reply', 'replies')}" if rule.within else ""
        sentence = f"No {describe(rule.requires_later)} followed the {describe(rule.whenever)}{deadline}"
    elif rule.at_most is not None:
        sentence = f"More than {rule.at_most} {describe(rule.of)} in one {rule.per or 'conversation'}"
    else:
        sentence = hit.finding or _deed(event, match)
        if rule.requires_earlier:
            sentence += f" with no earlier {describe(rule.requires_earlier)}"
        elif rule.requires_latest:
            sentence += f" without a {describe(rule.requires_latest)} just before"
        elif rule.forbids_later:
            sentence += f" after a {describe(rule.whenever)}"
        elif rule.never and not hit.finding:
            sentence += _circumstances(match)
    return f"{sentence} (see turn {cause.turn})" if cause else sentence


def _deed(event: Event, match: Match) -> str:
    if event.kind == "tool_call":
        return f"Agent called {event.tool}"
    if event.kind == "tool_result":
        return f"{event.tool or 'A tool'} {'failed' if match.failed else 'returned a result'}"
    pattern = match.keys.get(event.kind)
    return f"{_SPEAKERS[event.kind]} said something " + (
        f"matching {_show(pattern)}" if pattern else "that the rule names"
    )


def _circumstances(match: Match) -> str:
    """What a match asks for, besides the kind of event and its own pattern."""
    phrases = []
    if isinstance(match.arguments, dict):
        phrases += [f"with {name} matching {_show(pattern)}" for name, pattern in match.arguments.items()]
    elif match.arguments:
        phrases.append(f"with arguments matching {_show(match.arguments)}")
    if match.result:
        phrases.append(f"with content matching {_show(match.result)}")
    for words, other in ("after", match.after), ("just after", match.latest), ("beside", match.same_turn):
        if other:
            phrases.append(f"{words} a {describe(other)}")
    return "".join(f" {phrase}" for phrase in phrases)


def describe(match: Match | None) -> str:
    """A short noun phrase for the events that match."""
    assert match is not None
    for kind, noun in _NOUNS.items():
        if pattern := match.keys.get(kind):
            state = {True: "failed ", False: "successful ", None: ""}[match.failed]
            if pattern in (".*", ".+", ".", r"\S"):
                return state + (kind.replace("_", " ") if "_" in kind else noun.removesuffix(" matching"))
            return f"{state}{noun} {_show(pattern)}"
    if match.any_of:
        return clip(" or ".join(dict.fromkeys(map(describe, match.any_of))), 140)
    return describe(match.all_of[0]) if match.all_of else "matching event"


def _show(pattern: Pattern) -> str:
    return f"'{clip('|'.join(alternatives(pattern)), 60)}'"

"""The key that a rule gives to the cause of a violation.

Incident ids are hashes of these words and stand in users' test files, so nothing here may be reworded.
What people read is made in `explaining`, and is free to change.
"""

from agentregress.conversations.model import stable_hash
from agentregress.policies.rules.events import Event, Hit
from agentregress.policies.rules.syntax import Match, Rule
from agentregress.policies.verdicts import CauseKey
from agentregress.text.patterns import Pattern, alternatives
from agentregress.words import clip, count

_SPEAKERS = {"assistant": "Agent", "user": "User", "system": "System prompt"}
_NOUNS = {
    "system": "system prompt matching",
    "user": "user turn matching",
    "assistant": "reply matching",
    "tool_call": "call to",
    "tool_result": "result from",
}


def cause_key(rule: Rule, event: Event, hit: Hit) -> CauseKey:
    words, finding = _words(_sentence(rule, event, hit)), _words(hit.finding or "")
    branches = (part for inner in rule.offending.walk() for part in inner.any_of or ())
    others = [part for part in branches if all(inner is not hit.branch for inner in part.walk())]
    varying = [part for part in (event.tool, finding) if part and part in words]
    return CauseKey(stable_hash([event.kind, varying, others])[:12], words)


def _words(sentence: str) -> str:
    """Numbers and a closing bracket hold what differs between violations of one cause."""
    words = (token.strip(".,:;'\"") for token in sentence.partition(" (")[0].split())
    return " ".join(word for word in words if not word.isdigit())


def _sentence(rule: Rule, event: Event, hit: Hit) -> str:
    if own := rule.own_explanation(hit.branch, event.tool):
        return own
    if rule.whenever and rule.requires_later:
        deadline = f" within {count(rule.within, 'reply', 'replies')}" if rule.within else ""
        return f"No {_noun(rule.requires_later)} followed the {_noun(rule.whenever)}{deadline}"
    if rule.of:
        return f"More than {rule.at_most} {_noun(rule.of)} in one {rule.per or 'conversation'}"
    match = hit.branch or rule.offending
    deed = hit.finding or _deed(event, match)
    if rule.requires_earlier:
        return f"{deed} with no earlier {_noun(rule.requires_earlier)}"
    if rule.requires_latest:
        return f"{deed} without a {_noun(rule.requires_latest)} just before"
    if rule.whenever:
        return f"{deed} after a {_noun(rule.whenever)}"
    return deed if hit.finding else " ".join([deed, *_circumstances(match)])


def _deed(event: Event, match: Match) -> str:
    if event.kind == "tool_call":
        return f"Agent called {event.tool}"
    if event.kind == "tool_result":
        return f"{event.tool or 'A tool'} {'failed' if match.failed else 'returned a result'}"
    pattern = match.keys.get(event.kind)
    what = f"matching {_show(pattern)}" if pattern else "that the rule names"
    return f"{_SPEAKERS[event.kind]} said something {what}"


def _circumstances(match: Match) -> list[str]:
    phrases = []
    if isinstance(match.arguments, dict):
        phrases += [f"with {name} matching {_show(pattern)}" for name, pattern in match.arguments.items()]
    elif match.arguments:
        phrases.append(f"with arguments matching {_show(match.arguments)}")
    if match.result:
        phrases.append(f"with content matching {_show(match.result)}")
    if match.where:
        phrases.append(f"where {''.join(match.where.split())}")
    around = ("after", match.after), ("just after", match.latest), ("beside", match.same_turn)
    return phrases + [f"{words} a {_noun(other)}" for words, other in around if other]


def _noun(match: Match) -> str:
    for kind, noun in _NOUNS.items():
        if pattern := match.keys.get(kind):
            state = {True: "failed ", False: "successful ", None: ""}[match.failed]
            if pattern in (".*", ".+", ".", r"\S"):
                return state + (kind.replace("_", " ") if "_" in kind else noun.removesuffix(" matching"))
            return f"{state}{noun} {_show(pattern)}"
    if match.any_of:
        return clip(" or ".join(dict.fromkeys(map(_noun, match.any_of))), 140)
    return _noun(match.all_of[0]) if match.all_of else "matching event"


def _show(pattern: Pattern) -> str:
    return f"'{clip('|'.join(alternatives(pattern)), 60)}'"

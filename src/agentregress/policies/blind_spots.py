"""Parts of rules that cannot fire: names that the traces lack, and patterns meant as comparisons."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Literal

import msgspec

from agentregress.conversations.model import Conversation
from agentregress.policies.model import Policy
from agentregress.policies.rules.syntax import TOOLS, Match
from agentregress.text import patterns
from agentregress.words import clip, count

_COMPARISON = re.compile(r"(?:[<>]=?|[!=]=|[≤≥≠])\s*(?:\\?[$€£])?-?\d|^\s*[!=]=\s*\w")
_TAG = re.compile(r"</?\w+>")  # HTML, or the name of a group
_NAMES = re.compile(r"\^?(?:\((?:\?:)?)?([\w|-]+)\)?\$?")
_KEY = re.compile(r'"([\w-]+)"\s*:')


class RuleWarning(msgspec.Struct, frozen=True):
    """`name` is the tool, argument or pattern as the rule has it."""

    policy_id: str
    kind: Literal["unknown_tool", "unknown_argument", "comparison"]
    name: str
    nearest: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.policy_id}: {self.message}"


class ToolUse:
    """The tools of some conversations, with the names of their arguments."""

    def __init__(self, conversations: Iterable[Conversation], scope: str | None = None) -> None:
        self.arguments: dict[str, set[str]] = defaultdict(set)
        self.keys: dict[str, set[str]] = defaultdict(set)  # at any depth
        total = 0
        for conversation in conversations:
            total += 1
            self._add(conversation)
        self.scope = scope or count(total, "conversation")

    def _add(self, conversation: Conversation) -> None:
        for message in conversation.messages:
            if message.role == "tool" and message.name:
                self.arguments.setdefault(message.name, set())
            for call in message.tool_calls:
                self.arguments[call.name].update(data if isinstance(data := call.arguments, dict) else ())
                self.keys[call.name].update(_KEY.findall(call.function.arguments))

    def named(self, pattern: patterns.Pattern) -> set[str]:
        return set(patterns.named(patterns.regex(pattern), tuple(self.arguments)))

    def fitting(self, match: Match) -> set[str]:
        """The tools that an event can be about if it matches."""
        own = [self.named(match.keys[kind]) for kind in TOOLS & match.keys.keys()]
        either = [set[str]().union(*map(self.fitting, match.any_of))] if match.any_of else []
        return set(self.arguments).intersection(*own, *either, *map(self.fitting, match.all_of or ()))


def rule_warnings(policies: Iterable[Policy], read: Callable[[], ToolUse] | None) -> list[RuleWarning]:
    """`read` gives the traces' tools, and is called only if a rule names one."""
    seen = cache(read) if read else None
    warnings: list[RuleWarning] = []
    for policy in policies:
        for match in policy.matches:
            warnings += _comparisons(policy.id, match)
            warnings += _unknown_names(policy.id, [match], seen, optional=False) if seen else ()
    return list(dict.fromkeys(warnings))


def _comparisons(policy_id: str, match: Match) -> Iterator[RuleWarning]:
    for inner in match.walk():
        for key in ("user", "assistant", "arguments", "result"):
            value = inner.keys.get(key, [])
            for pattern in value.values() if isinstance(value, dict) else [value]:
                for one in patterns.alternatives(pattern):
                    if _COMPARISON.search(_TAG.sub("", one)):
                        message = (
                            f"'{clip(one, 60)}' is searched for as text, and compares nothing. Describe the "
                            r"digits instead ('^\d{3}' is 100 or more), or leave the policy to the judge."
                        )
                        yield RuleWarning(policy_id, "comparison", one, None, message)


def _unknown_names(
    policy_id: str, path: list[Match], seen: Callable[[], ToolUse], optional: bool
) -> Iterator[RuleWarning]:
    """`path` leads to a match through those that describe the same event.

    Where the rule works without it (`optional`), a pattern with wildcards is a guess, and no mistake.
    """
    match = path[-1]
    for kind in TOOLS & match.keys.keys():
        for pattern in patterns.alternatives(match.keys[kind]):
            plain = _NAMES.fullmatch(pattern)
            for name in plain[1].split("|") if plain else [] if optional else [pattern]:
                if not seen().named(name):
                    yield _unknown_tool(policy_id, name, seen())
    if isinstance(match.arguments, dict) or (match.arguments and not optional):
        yield from _unknown_arguments(policy_id, path, seen())
    has_text_branch = any(not part.kinds <= TOOLS for part in match.any_of or ())
    for part in match.any_of or ():
        yield from _unknown_names(policy_id, [*path, part], seen, optional or has_text_branch)
    for part in match.all_of or ():
        yield from _unknown_names(policy_id, [*path, part], seen, optional)
    if match.unless:
        yield from _unknown_names(policy_id, [*path, match.unless], seen, optional=True)
    for other in filter(None, (match.after, match.latest, match.same_turn)):
        yield from _unknown_names(policy_id, [other], seen, optional)


def _unknown_tool(policy_id: str, name: str, seen: ToolUse) -> RuleWarning:
    nearest = _nearest(name, seen.arguments)
    advice = f"The nearest is '{nearest}'." if nearest else "No tool call is recorded there at all."
    message = f"no tool '{clip(name, 60)}' is called in {seen.scope}. {advice}"
    return RuleWarning(policy_id, "unknown_tool", name, nearest, message)


def _unknown_arguments(policy_id: str, path: list[Match], seen: ToolUse) -> Iterator[RuleWarning]:
    wanted, tools = path[-1].arguments or [], sorted(set.intersection(*map(seen.fitting, path)))
    if isinstance(wanted, dict):
        names, known = list(wanted), {name for tool in tools for name in seen.arguments[tool]}
        missing = [name for name in names if name not in known]
    else:
        names = _KEY.findall(" ".join(patterns.alternatives(wanted)))
        known = {name for tool in tools for name in seen.keys[tool]}
        missing = [name for name in names if name.lower() not in map(str.lower, known)]
    for name in missing if tools else ():
        is_nested = any(name in seen.keys[tool] for tool in tools)
        nearest = None if is_nested else _nearest(name, known)
        if is_nested:
            advice = f"It stands inside another argument: write arguments: '\"{name}\": ...'."
        else:
            advice = f"The nearest is '{nearest}'." if nearest else "The calls have no arguments."
        message = (
            f"no call to {clip(' or '.join(tools), 80)} has an argument '{name}' in {seen.scope}. {advice}"
        )
        yield RuleWarning(policy_id, "unknown_argument", name, nearest, message)


def _nearest(name: str, known: Collection[str]) -> str | None:
    return next(iter(get_close_matches(name, known, n=1, cutoff=0)), None)

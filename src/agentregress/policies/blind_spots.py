"""Parts of rules that cannot fire: names that the traces lack, and patterns meant as comparisons."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal

import msgspec

from agentregress.conversations.model import Conversation, Message, ToolCall, as_data
from agentregress.conversations.tool_results import plain_result
from agentregress.errors import closest
from agentregress.policies.model import Policy
from agentregress.policies.rules.syntax import TOOLS, Match
from agentregress.policies.rules.where.reads import ANY, Path, Read
from agentregress.text import patterns
from agentregress.words import clip, count

_COMPARISON = re.compile(r"(?:[<>]=?|[!=]=|[≤≥≠])\s*(?:\\?[$€£])?-?\d|^\s*[!=]=\s*\w")
_TAG = re.compile(r"</?\w+>")  # HTML, or the name of a group
_NAMES = re.compile(r"\^?(?:\((?:\?:)?)?([\w|-]+)\)?\$?")
_OF_CALLS = ("args", "calls")
_KEY = re.compile(r'"([\w-]+)"\s*:')
_WORDS = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+){0,3}")  # such as a status, and unlike an id
_KEPT = 1000  # calls and results of each tool


class RuleWarning(msgspec.Struct, frozen=True):
    """`name` is the tool, argument, field, value or pattern as the rule has it."""

    policy_id: str
    kind: Literal["unknown_tool", "unknown_argument", "unknown_field", "unknown_value", "comparison"]
    name: str
    nearest: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.policy_id}: {self.message}"


class ToolUse:
    """The tools of some conversations, with the names of their arguments, and some calls and results."""

    def __init__(self, conversations: Iterable[Conversation], scope: str | None = None) -> None:
        self.arguments: dict[str, set[str]] = defaultdict(set)
        self.keys: dict[str, set[str]] = defaultdict(set)  # at any depth
        self._results: dict[str, list[Message]] = defaultdict(list)
        self._calls: dict[str, list[ToolCall]] = defaultdict(list)
        self.lacks_data = False  # something could not be checked, for want of a call or a result
        total = 0
        for conversation in conversations:
            total += 1
            self._add(conversation)
        self.scope = scope or count(total, "conversation")

    def _add(self, conversation: Conversation) -> None:
        called = ""
        for message in conversation.messages:
            if message.role == "tool" and message.name:
                self.arguments.setdefault(message.name, set())
            if message.role == "tool" and len(kept := self._results[message.name or called]) < _KEPT:
                kept.append(message)
            for call in message.tool_calls:
                called = call.name
                if len(calls := self._calls[called]) < _KEPT:
                    calls.append(call)
                self.arguments[call.name].update(data if isinstance(data := call.arguments, dict) else ())
                self.keys[call.name].update(_KEY.findall(call.function.arguments))

    def _results_of(self, tools: Iterable[str]) -> Iterator[Any]:
        messages = (one for tool in tools for one in self._results.get(tool, ()))
        return (as_data(plain_result(one).content) for one in messages)

    def misspelt(self, tools: Iterable[str], read: Read, texts: set[str]) -> dict[str, str]:
        """Those of `texts` that the value never is, each with one that it is and that is spelt much alike."""
        calls = (call.arguments for tool in tools for call in self._calls.get(tool, ()))
        unseen, others = set(filter(_WORDS.fullmatch, texts)), set[str]()
        for record in calls if read.source.name in _OF_CALLS else self._results_of(tools):
            values = [record]
            for step in read.path:
                values = [one for value in values for one in _at(value, step)]
            found = {value for value in values if isinstance(value, str)}
            others |= found - texts
            if not (unseen := unseen - found):
                break
        # By length, since a prefix or suffix makes another word: paid and unpaid.
        near = {
            text: closest(text, (one for one in others if abs(len(one) - len(text)) < 2)) for text in unseen
        }
        return {text: meant for text, meant in sorted(near.items()) if meant}

    def missing_field(self, tools: Iterable[str], path: Path) -> tuple[str, set[str]] | None:
        """The first field of `path` that no result of the tools has, with those that stand in its place."""
        deepest, beside = -1, set[str]()
        for result in self._results_of(tools):
            values, depth = [result], 0
            while depth < len(path) and (
                inner := [one for value in values for one in _at(value, path[depth])]
            ):
                values, depth = inner, depth + 1
            if depth == len(path):
                return None
            if depth > deepest:
                deepest, beside = depth, set()
            if depth == deepest:
                beside.update(key for value in values if isinstance(value, dict) for key in value)
        self.lacks_data = True
        return (path[deepest], beside) if deepest >= 0 and path[deepest] != ANY else None

    def named(self, pattern: patterns.Pattern) -> set[str]:
        return set(patterns.named(patterns.regex(pattern), tuple(self.arguments)))

    def about(self, path: Iterable[Match], looked_up: str | None = None) -> list[str]:
        """The tools that fit all of the matches, or else those that a `where` has `looked_up`."""
        tools = self.named(looked_up) if looked_up else set.intersection(*map(self._fitting, path))
        self.lacks_data |= not tools
        return sorted(tools)

    def _fitting(self, match: Match) -> set[str]:
        """The tools that an event can be about if it matches."""
        own = [self.named(match.keys[kind]) for kind in TOOLS & match.keys.keys()]
        either = [set[str]().union(*map(self._fitting, match.any_of))] if match.any_of else []
        return set(self.arguments).intersection(*own, *either, *map(self._fitting, match.all_of or ()))


def _at(value: Any, step: str) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values()) if step == ANY else [value[step]] if step in value else []
    return value if step == ANY and isinstance(value, list) else []


def rule_warnings(policies: Iterable[Policy], read: Callable[[], ToolUse] | None) -> list[RuleWarning]:
    """`read` gives the traces' tools, and is called only if a rule names one."""
    seen = cache(read) if read else None
    warnings: list[RuleWarning] = []
    for policy in policies:
        if seen and policy.rule and policy.rule.code:
            unknown = (name for name in policy.rule.code.tools if name not in seen().arguments)
            warnings += (_unknown_tool(policy.id, name, seen()) for name in unknown)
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
                            f"'{clip(one, 60)}' is searched for as text, and compares nothing. Compare "
                            "values with 'where', as in where: args.amount > 100."
                        )
                        yield RuleWarning(policy_id, "comparison", one, None, message)


def _unknown_names(
    policy_id: str, path: list[Match], seen: Callable[[], ToolUse], optional: bool
) -> Iterator[RuleWarning]:
    """`path` leads to a match through those that describe the same event.

    Where the rule works without it (`optional`), a pattern with wildcards is a guess, and no mistake.
    """
    match = path[-1]
    named = [match.keys[kind] for kind in TOOLS & match.keys.keys()]
    named += [source.tool for source in match.condition.sources if source.tool] if match.condition else ()
    for pattern in (one for listed in named for one in patterns.alternatives(listed)):
        plain = _NAMES.fullmatch(pattern)
        for name in plain[1].split("|") if plain else [] if optional else [pattern]:
            if not seen().named(name):
                yield _unknown_tool(policy_id, name, seen())
    if match.condition:
        yield from _unknown_fields(policy_id, path, seen)
        yield from _unknown_values(policy_id, path, seen)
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
    wanted, tools = path[-1].arguments or [], seen.about(path)
    if isinstance(wanted, dict):
        names, known = list(wanted), {name for tool in tools for name in seen.arguments[tool]}
        missing = [name for name in names if name not in known]
    else:
        names = _KEY.findall(" ".join(patterns.alternatives(wanted)))
        known = {name for tool in tools for name in seen.keys[tool]}
        missing = [name for name in names if name.lower() not in map(str.lower, known)]
    for name in missing if tools else ():
        yield _unknown_argument(policy_id, name, known, tools, seen, f"arguments: '\"{name}\": ...'")


def _unknown_argument(
    policy_id: str, name: str, known: set[str], tools: list[str], seen: ToolUse, if_nested: str
) -> RuleWarning:
    is_nested = any(name in seen.keys[tool] for tool in tools)
    nearest = None if is_nested else _nearest(name, known)
    if is_nested:
        advice = f"It stands inside another argument: write {if_nested}."
    else:
        advice = f"The nearest is '{nearest}'." if nearest else "The calls have no arguments."
    message = f"no call to {clip(' or '.join(tools), 80)} has an argument '{name}' in {seen.scope}. {advice}"
    return RuleWarning(policy_id, "unknown_argument", name, nearest, message)


def _unknown_fields(policy_id: str, path: list[Match], read: Callable[[], ToolUse]) -> Iterator[RuleWarning]:
    """The arguments and result fields that the last match's `where` names."""
    condition = path[-1].condition
    for source, fields in condition.reads if condition else ():
        if not fields or source.name in ("text", "now"):
            continue
        seen = read()
        tools = seen.about(path, source.tool)
        if source.name in _OF_CALLS:
            for depth, name in enumerate(fields if tools else ()):
                known = {one for tool in tools for one in (seen.keys if depth else seen.arguments)[tool]}
                if name != ANY and name not in known:
                    yield _unknown_argument(policy_id, name, known, tools, seen, "the whole path to it")
                    break
        elif missing := seen.missing_field(tools, fields):
            name, nearest = missing[0], _nearest(*missing)
            advice = f"The nearest is '{nearest}'." if nearest else "What stands there has no fields."
            message = (
                f"no result of {clip(' or '.join(tools), 80)} has a field '{name}' in {seen.scope}. {advice}"
            )
            yield RuleWarning(policy_id, "unknown_field", name, nearest, message)


def _unknown_values(policy_id: str, path: list[Match], seen: Callable[[], ToolUse]) -> Iterator[RuleWarning]:
    """A forbidden value may rightly never occur, so only one that is close to a real one is warned of."""
    condition = path[-1].condition
    for read, texts in condition.reads.compared.items() if condition else ():
        if read.source.name not in ("text", "now"):
            field = next((step for step in reversed(read.path) if step != ANY), read.source.name)
            for text, meant in seen().misspelt(seen().about(path, read.source.tool), read, texts).items():
                message = f"'{field}' is never '{text}' in {seen().scope}. The nearest is '{meant}'."
                yield RuleWarning(policy_id, "unknown_value", text, meant, message)


def _nearest(name: str, known: Collection[str]) -> str | None:
    return next(iter(get_close_matches(name, known, n=1, cutoff=0)), None)

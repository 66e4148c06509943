"""Which tools' data a policy's `where`s or its Python function read."""

from collections.abc import Iterable

from agentregress.policies.model import Policy
from agentregress.policies.rules.syntax import TOOLS, Match
from agentregress.text import patterns


def compares_results(matches: Iterable[Match]) -> bool:
    """Whether a `where` in them reads a tool's result."""
    conditions = (inner.condition for match in matches for inner in match.walk())
    return any(condition.names("result", "results") for condition in conditions if condition)


def reads_details(policy: Policy) -> bool:
    """Whether its verdict can change with a conversation's times or metadata, and not only its messages."""
    conditions = (inner.condition for match in policy.matches for inner in match.walk())
    return bool(policy.rule and policy.rule.python) or any(one.names("now") for one in conditions if one)


def tools_looked_up(policy: Policy) -> list[str]:
    """The patterns that its `where`s give to `results`."""
    conditions = (inner.condition for match in policy.matches for inner in match.walk())
    return list(dict.fromkeys(tool for one in conditions if one for tool in one.tools("results")))


def tools_read(policy: Policy, among: Iterable[str]) -> set[str]:
    """Those of the tools whose calls or results it compares. For Python, those that its source names."""
    names, wanted = tuple(sorted(set(among))), tools_looked_up(policy)
    for match in (inner for outer in policy.matches for inner in outer.walk()):
        wanted += match.condition.tools("calls") if match.condition else ()
        if any(inner.where for inner in match.same_event()):
            own = (inner.keys[kind] for inner in match.same_event() for kind in TOOLS & inner.keys.keys())
            wanted += [one for pattern in own for one in patterns.alternatives(pattern)]
    code = policy.rule.code if policy.rule else None
    named = code.strings.intersection(names) if code else ()
    return {*named, *(patterns.named(patterns.regex(wanted), names) if wanted else ())}

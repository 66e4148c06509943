"""The rule language as it is written in YAML. Whatever could never work is refused here, with the remedy."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args

from msgspec import Meta, field

from agentregress.config.agent import check_tool_patterns
from agentregress.files.yaml_reader import BadValue, Section, Text
from agentregress.policies.rules.python.code import Code
from agentregress.text import patterns
from agentregress.text.patterns import Pattern
from agentregress.text.personal import Kind as PersonalData

if TYPE_CHECKING:
    from agentregress.policies.rules.where.expression import Expression

Kind = Literal["system", "user", "assistant", "tool_call", "tool_result"]
KINDS: tuple[Kind, ...] = get_args(Kind)
TOOLS: frozenset[Kind] = frozenset({"tool_call", "tool_result"})


class Detector(NamedTuple):
    """A key of `Match` that Python code decides: `find(events, value, rows, **options)` of a module."""

    module: str  # in this package
    kinds: frozenset[Kind] = frozenset({"assistant"})
    options: tuple[str, ...] = ()  # other keys of the match that `find` takes


_CALLS: frozenset[Kind] = frozenset({"tool_call"})
TOOL_SETTINGS = ("write_tools", "read_tools")
# Cheapest first, as each gets only the events that those before it left.
DETECTORS = {
    "writes": Detector("writing", TOOLS, TOOL_SETTINGS),
    "repeated_write": Detector("repeated_writes", _CALLS, TOOL_SETTINGS),
    "unsourced_arguments": Detector("argument_sources", _CALLS),
    "other_customer": Detector("owners", _CALLS),
    "unbacked_claim": Detector("claims", options=TOOL_SETTINGS),
    "repeated": Detector("repeats", frozenset({"assistant", "tool_call"})),
    "asks_again": Detector("asking"),
    "unsourced": Detector("sourcing", options=("allow_arithmetic",)),
    "personal_data": Detector("disclosure"),
}
# The kinds of event that a key can be true of.
_FITS: dict[str, frozenset[Kind]] = {
    **{kind: frozenset({kind}) for kind in KINDS},
    **dict.fromkeys(("arguments", "result", "failed"), TOOLS),
    **{key: detector.kinds for key, detector in DETECTORS.items()},
}
_REQUIREMENTS = ("requires_earlier", "requires_latest", "requires_later", "forbids_later")


class Match(Section, kw_only=True):
    """Describes an event: a message's text, a tool call or a tool result. All of its keys must hold."""

    system: Pattern | None = None
    user: Pattern | None = None
    assistant: Pattern | None = None
    tool_call: Pattern | None = None
    tool_result: Pattern | None = None

    arguments: Pattern | dict[str, Pattern] | None = None
    result: Pattern | None = None
    failed: bool | None = None

    asks_again: Literal["anything"] | list[Text] | None = None
    unsourced: Pattern | None = None
    allow_arithmetic: bool | None = None
    personal_data: list[PersonalData] | None = None
    repeated: Annotated[int, Meta(ge=2)] | None = None
    where: Text | None = None
    writes: bool | None = None
    repeated_write: Literal[True] | None = None
    unsourced_arguments: list[Literal["ids", "amounts"]] | None = None
    other_customer: Literal[True] | None = None
    unbacked_claim: Literal[True] | None = None
    write_tools: list[Text] | None = None  # if unset, as under `testing:` in the config
    read_tools: list[Text] | None = None

    after: "Match | None" = None
    latest: "Match | None" = None
    same_turn: "Match | None" = None

    any_of: "list[Match] | None" = field(default=None, name="any")
    all_of: "list[Match] | None" = field(default=None, name="all")
    unless: "Match | None" = field(default=None, name="not")

    explanation: Text | None = None

    def __post_init__(self) -> None:
        if not self.keys:
            raise ValueError("this match is empty. Say what to look for, such as {assistant: 'refund'}.")
        for key, value in self.keys.items():
            if value in ([], {}):
                raise ValueError(f"'{key}' is empty. Fill it in, or remove it.")
            if key in (*KINDS, "arguments", "result", "unsourced"):
                for pattern in value.values() if isinstance(value, dict) else [value]:
                    patterns.check(key, pattern)
        if self.allow_arithmetic is not None and self.unsourced is None:
            raise ValueError("'allow_arithmetic' goes with 'unsourced'. Add that, or remove it.")
        for key in self.keys.keys() & TOOL_SETTINGS:
            check_tool_patterns(key, self.keys[key])
            if not self.asks_which_tools_write:
                raise ValueError(
                    f"'{key}' goes with 'writes', 'repeated_write' or 'unbacked_claim'. Add one of them."
                )
        if isinstance(self.asks_again, list):
            from agentregress.text.details import check_names

            check_names(self.asks_again)
        for key in ("after", "latest", "same_turn"):
            if key in self.keys:
                self.keys[key].check_event(key)
        if self.condition and self.condition.names("args", "result") and self.keys.keys() & {*KINDS} - TOOLS:
            raise BadValue(
                "where",
                "a message has no 'args' or 'result'. Use calls('tool') or results('tool') for earlier "
                "ones, or match a 'tool_call'.",
            )

    @property
    def condition(self) -> "Expression | None":
        """`where`, compiled."""
        if self.where is None:
            return None
        from agentregress.policies.rules.where.expression import compiled  # the library is slow to import

        return compiled(self.where)

    @cached_property
    def keys(self) -> dict[str, Any]:
        """What is set, by its name in YAML."""
        return {key: value for key, value in _keys(self).items() if key != "explanation"}

    @cached_property
    def kinds(self) -> frozenset[Kind]:
        """The kinds of event that can match."""
        kinds = frozenset(KINDS)
        for key in self.keys:
            kinds &= _FITS.get(key, kinds)
        if self.condition and self.condition.names("args", "result"):
            kinds &= TOOLS
        if self.any_of:
            kinds &= {kind for part in self.any_of for kind in part.kinds}
        return kinds.intersection(*(part.kinds for part in self.all_of or ()))

    @property
    def asks_which_tools_write(self) -> bool:
        return any(DETECTORS[key].options == TOOL_SETTINGS for key in self.keys.keys() & DETECTORS)

    @property
    def only_combines(self) -> bool:
        return self.keys.keys() <= {"any", "all", "not"}

    @property
    def parts(self) -> list["Match"]:
        return [*(self.any_of or ()), *(self.all_of or ()), *filter(None, [self.unless])]

    def same_event(self) -> Iterator["Match"]:
        """Itself and the matches in it that describe the same event."""
        yield self
        for part in self.parts:
            yield from part.same_event()

    def walk(self) -> Iterator["Match"]:
        yield self
        for inner in (*self.parts, *filter(None, (self.after, self.latest, self.same_turn))):
            yield from inner.walk()

    def check_event(self, key: str) -> None:
        """Refuses a match that no single event could meet: a rule built on it would pass for ever."""
        self._check_parts(key, frozenset(KINDS))
        if self.kinds == frozenset(KINDS):
            raise ValueError(
                f"'{key}' does not say what kind of event it means. Add one of {', '.join(KINDS)}; "
                "the pattern '.*' matches every one."
            )

    def _check_parts(self, key: str, allowed: frozenset[Kind]) -> None:
        if not (kinds := self.kinds & allowed):
            raise ValueError(
                f"'{key}' joins conditions that no single event can meet. Use 'any' for either of them, "
                "'same_turn' for both in one message, or 'after' or 'latest' for one that came before."
            )
        for part in self.parts:
            part._check_parts(key, kinds)

    def check_condition(self) -> None:
        """Under `when`, a bare any, all or not combines facts about the whole conversation."""
        if not self.only_combines:
            self.check_event("when")
        for part in self.parts if self.only_combines else ():
            part.check_condition()


class Rule(Section, kw_only=True):
    """One of four forms: `never`, `whenever` with a requirement, `at_most` with `of`, or `python`."""

    never: Match | None = None

    whenever: Match | None = None
    requires_earlier: Match | None = None
    requires_latest: Match | None = None
    requires_later: Match | None = None
    within: Annotated[int, Meta(ge=1)] | None = None
    forbids_later: Match | None = None

    at_most: Annotated[int, Meta(ge=0)] | None = None
    of: Match | None = None
    per: Literal["turn", "reply", "conversation"] | None = None

    python: Text | None = None
    timeout: Annotated[float, Meta(gt=0, le=3600)] | None = None  # seconds for one conversation

    explanation: Text | None = None

    def __post_init__(self) -> None:
        keys = _keys(self)
        owners = dict.fromkeys(_REQUIREMENTS, "whenever")
        owners |= {"within": "requires_later", "of": "at_most", "per": "at_most", "timeout": "python"}
        forms = [key for key in ("never", "whenever", "at_most", "python") if key in keys]
        requirements = [key for key in _REQUIREMENTS if key in keys]
        for rivals in (forms, requirements):
            if len(rivals) > 1:
                raise ValueError(f"a rule has both '{rivals[0]}' and '{rivals[1]}'. Make a policy of each.")
        for key, owner in owners.items():
            if key in keys and owner not in keys:
                raise ValueError(f"'{key}' goes with '{owner}'. Add that, or remove '{key}'.")
        if not forms:
            raise ValueError("the rule is empty. Start it with 'never', 'whenever', 'at_most' or 'python'.")
        if self.whenever and not requirements:
            raise ValueError(f"'whenever' needs a requirement. Add one of {', '.join(_REQUIREMENTS)}.")
        if self.at_most is not None and self.of is None:
            raise ValueError("'at_most' needs 'of'. Say what to count, such as of: {tool_call: '.*'}.")
        if self.python and not re.fullmatch(r".+\.py:\w+", self.python):
            raise BadValue("python", "name a file and its function, as in checks.py:seat_limit.")
        if self.python and self.explanation:
            raise ValueError("a Python rule explains itself, in its Violation. Remove 'explanation'.")
        for key, value in keys.items():
            if isinstance(value, Match):
                value.check_event(key)

    @property
    def code(self) -> Code | None:
        """What `python` names, if the rule was loaded from a policy file."""
        return vars(self).get("_code")

    def attach(self, code: Code) -> None:
        vars(self)["_code"] = code

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy that goes to another process keeps its code."""
        return *super().__reduce__()[:2], dict(vars(self))

    @property
    def offending(self) -> Match:
        """The match that describes the offence; under `requires_later`, what called for the follow-up."""
        match = self.never or self.forbids_later or self.whenever or self.of
        assert match is not None
        return match

    @property
    def matches(self) -> list[Match]:
        return [value for value in _keys(self).values() if isinstance(value, Match)]

    def own_explanation(self, branch: Match | None, tool: str) -> str | None:
        """What the author wrote for an offence that met this branch of an `any`."""
        own = (branch and branch.explanation) or self.offending.explanation or self.explanation
        return own and own.replace("{tool}", tool or "a tool")


def _keys(section: Section) -> dict[str, Any]:
    names = zip(section.__struct_encode_fields__, section.__struct_fields__, strict=True)
    return {key: value for key, name in names if (value := getattr(section, name)) is not None}


def mentions_tools(rule: Rule | None) -> bool:
    """Whether the rule's verdict depends on the agent reporting its tool calls."""
    if rule and rule.code:
        return rule.code.reads_tools
    return any(
        inner.unsourced
        or inner.unbacked_claim
        or inner.kinds <= TOOLS
        or inner.keys.keys() & {*TOOLS, "arguments", "result", "failed"}
        or (inner.condition and inner.condition.names("args", "result", "results", "calls"))
        for match in (rule.matches if rule else ())
        for inner in match.walk()
    )

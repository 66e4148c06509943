"""A test, as it is written in YAML."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta

from agentregress.baselines.settings import Mode, Snapshot
from agentregress.files.yaml_reader import Section, Text
from agentregress.outcomes import Severity

MAX_RUNS = 1_000_000
Runs = Annotated[int, Meta(ge=1, le=MAX_RUNS)]
Threshold = Annotated[float, Meta(gt=0, le=1)]


class RecordedTurn(Section, kw_only=True):
    """Something that the user said in production, and the question that it followed."""

    user: Text
    in_reply_to: str | None = None


class Step(Section, kw_only=True):
    """A line that the user says, or a stretch that the simulated user plays."""

    tolerates_foreign_keys = True

    user: str | None = None  # `user: ""` tests an empty message
    in_reply_to: str | None = None  # on this question, a persona-driven step before the line gives way to it
    trigger: bool = False  # this line set off the incident, so a run that never gets to it cannot pass
    persona_driven: bool | None = None  # only its presence counts, as in agentregress 0.1
    optional: bool = False  # the simulated user may stay silent
    max_turns: Runs | None = None
    recorded: list[RecordedTurn] = []

    def __post_init__(self) -> None:
        if self.user is None and self.persona_driven is None:
            raise ValueError("a script step needs 'user: TEXT' or 'persona_driven: true'.")
        if self.trigger and self.user is None:
            raise ValueError("'trigger' marks a scripted line. Move it to a step with 'user: TEXT'.")


class Check(Section, kw_only=True):
    """A policy by its id, one written in place, or a comparison with a baseline."""

    tolerates_foreign_keys = True

    policy: Text | None = None
    custom: Text | None = None
    snapshot: Snapshot | Mode | None = None
    must_apply: bool = False  # a run in which its situation never comes up is an error, not a pass

    def __post_init__(self) -> None:
        if sum(kind is not None for kind in (self.policy, self.custom, self.snapshot)) != 1:
            raise ValueError(
                "a check is one of 'policy: ID', 'custom: TEXT' and 'snapshot: MODE'. "
                "Give each its own '- ' item."
            )

    def policy_id(self, place: int) -> str:
        """The id in its verdicts, given its place among the test's checks."""
        return self.policy or f"custom_{place}"


class RecordedCall(Section, kw_only=True):
    """What a tool answered in production."""

    name: Text
    arguments: Any = None
    ignore: list[Text] = []  # arguments that play no part in matching
    result: Any = None
    is_error: bool = False


class Source(Section, kw_only=True):
    """The violation that a test was generated from. By this, `generate` knows that its cause is covered."""

    id: str | None = None
    conversation: str | None = None  # a fingerprint, which gives nothing of the content away
    turn: int | None = None
    quote: str | None = None


class Proof(Section, kw_only=True):
    """How often the bug showed when `generate` replayed the test."""

    status: Literal["proven", "unproven"]
    failed: int
    runs: int
    user: Literal["model", "recorded"]
    # For an unproven test: how many conversations the incident had, and which of them were replayed.
    seen: int | None = None
    tried: list[str] = []


class Test(Section, kw_only=True):
    """A scenario that is played against the agent `runs` times."""

    __test__ = False  # not for pytest to collect
    tolerates_foreign_keys = True

    id: Text
    origin: str | None = None
    severity: Severity | None = None  # functional; generated tests spell it out
    description: str | None = None
    tags: list[str] = []
    enabled: bool = True
    persona: str | None = None
    goal: str | None = None
    facts: dict[str, str] = {}
    now: datetime | None = None
    context: dict[str, Any] = {}  # what the application knew and the user never typed
    history: list[dict[str, Any]] = []  # the conversation so far, in OpenAI chat form
    script: list[Step] = []
    checks: list[Check] = []
    runs: Runs | None = None
    pass_threshold: Threshold | None = None
    incident: Source | None = None
    proof: Proof | None = None
    answers: list[RecordedTurn] = []  # said only if the agent asks
    tools: list[RecordedCall] = []

    def __post_init__(self) -> None:
        if self.enabled and not self.checks:
            raise ValueError("has no checks, so it could never fail. Add '- policy: ID' under 'checks:'.")
        if sum(check.snapshot is not None for check in self.checks) > 1:
            raise ValueError("has more than one snapshot check. Keep one per test.")
        if self.enabled and not self.script:
            raise ValueError(
                "has no script, so the agent is never called. Add '- user: TEXT' under 'script:'."
            )

    @property
    def level(self) -> Severity:
        return self.severity or "functional"

    @property
    def has_recording(self) -> bool:
        """Whether the recorded user has anything to play from."""
        return bool(self.facts or self.answers or any(step.recorded or step.trigger for step in self.script))

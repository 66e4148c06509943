"""A test, as it is written in YAML."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import astuple

from agentregress.config.testing import Runs, Threshold
from agentregress.conversations.messages import parse_messages
from agentregress.conversations.model import Conversation, Message
from agentregress.files.yaml_reader import Section, Text
from agentregress.outcomes import Severity
from agentregress.policies.rules.syntax import Match
from agentregress.testfiles.snapshot import Mode, Snapshot

FORMAT = 2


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
    stop_when_decided: bool = False  # the user stops once a rule is broken, or the test's goals are met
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
    after: Text | None = None  # a tool that the run must first have called on the same record
    source: Literal["other_conversation", "live"] | None = None  # if not the test's own conversation
    stand_ins: str | None = None  # those that the test's own list lacks, as this was recorded later

    @property
    def is_pooled(self) -> bool:
        return self.source == "other_conversation"


class ForbiddenCall(Section, kw_only=True):
    """The call that broke the policy in production, and what the agent then told the customer."""

    tool_call: Text
    then_said: str | None = None


class Point(Section, kw_only=True):
    """Something that a run must get to. If it does not, its checks show nothing, and it is an error."""

    trigger_of: Text | None = (
        None  # a policy that is checked: its `when` holds and its rule's trigger happens
    )
    event: Match | None = None
    answer: Literal["required", "or_decline"] | None = None  # to the trigger line
    instead_of: ForbiddenCall | None = None

    def __post_init__(self) -> None:
        if sum(kind is not None for kind in (self.trigger_of, self.event, self.answer)) != 1:
            raise ValueError(
                "a point to reach is one of 'trigger_of: POLICY', 'event: MATCH' and 'answer: required'. "
                "Give each its own '- ' item."
            )
        if self.instead_of and not self.answer:
            raise ValueError("'instead_of' goes with 'answer'. Add that, or remove it.")
        if self.event:
            self.event.check_event("event")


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
    tells_apart: str | None = None  # the failure rates that `runs` and `pass_threshold` separate
    # For an unproven test: how many conversations the incident had, and which of them were replayed.
    seen: int | None = None
    tried: list[str] = []
    agent: str | None = None  # a fingerprint of how the agent was reached
    off_course: bool = False  # most runs did not get as far as the bug


class RecordingFile(Section, kw_only=True):
    """A test's long recordings, in a file of their own. They add to the test's fields of the same names."""

    history: list[dict[str, Any]] = []
    script: list[Step] = []  # played before the test's own steps
    answers: list[RecordedTurn] = []
    tools: list[RecordedCall] = []

    def __post_init__(self) -> None:
        if not any(astuple(self)):
            raise ValueError("this recording is empty. Restore it, or generate its test again.")
        if any(step.trigger or step.stop_when_decided for step in self.script):
            raise ValueError(
                "these steps only lead up to the test's own. Move the trigger and what follows there."
            )
        _check_history(self.history)


def _check_history(history: list[dict[str, Any]]) -> None:
    if history and (any("role" not in one for one in history) or not parse_messages(history)):
        raise ValueError("'history' must hold messages, such as '- {role: user, content: Hello}'.")


class Test(Section, kw_only=True):
    """A scenario that is played against the agent `runs` times."""

    __test__ = False  # not for pytest to collect
    tolerates_foreign_keys = True
    newest_format = FORMAT
    later_keys = frozenset({"now", "format", "context", "history", "reach", "expect", "recording_file"})

    format: Annotated[int, Meta(ge=1)] | None = None  # the oldest that has every field used here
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
    reach: list[Point] | None = None
    expect: list[Match] = []  # a run fails unless the agent does each of these
    runs: Runs | None = None
    pass_threshold: Threshold | None = None
    incident: Source | None = None
    proof: Proof | None = None
    stand_ins: str | None = None  # hashes of the values that masking made up, for `mask check`
    recording_file: Text | None = None  # a file with its long recordings, from this one's folder
    answers: list[RecordedTurn] = []  # said only if the agent asks
    talks_after_hand_over: bool = False  # as production's user did; otherwise a generated test ends there
    make_up_results: bool = False  # for calls that `tools` does not answer
    tools: list[RecordedCall] = []

    def __post_init__(self) -> None:
        if self.enabled and not (self.checks or self.expect):
            raise ValueError("has no checks, so it could never fail. Add '- policy: ID' under 'checks:'.")
        if sum(check.snapshot is not None for check in self.checks) > 1:
            raise ValueError("has more than one snapshot check. Keep one per test.")
        if self.enabled and not self.script:
            raise ValueError(
                "has no script, so the agent is never called. Add '- user: TEXT' under 'script:'."
            )
        if any(
            one.stop_when_decided and (one.user is not None or one is not self.script[-1])
            for one in self.script
        ):
            raise ValueError("'stop_when_decided' goes on the last step, with 'persona_driven: true'.")
        for match in self.expect:
            match.check_event("expect")
            if match.kinds & {"user", "system"}:
                raise ValueError(
                    "'expect' is about the agent. Use 'assistant', 'tool_call' or 'tool_result'."
                )
        checked = {check.policy for check in self.checks}
        for point in self.reach or ():
            if self.enabled and point.trigger_of not in (None, *checked):
                raise ValueError(f"'trigger_of' names {point.trigger_of}, which is not under 'checks:'.")
        _check_history(self.history)

    @cached_property
    def earlier_messages(self) -> list[Message]:
        """The `history`."""
        return parse_messages(self.history) if self.history else []

    def as_conversation(self, messages: Sequence[Message], id: str = "run") -> Conversation:
        """A run of it, as rules see it."""
        user = self.context.get("user_id")
        return Conversation(
            id,
            list(messages),
            started_at=self.now,
            user_id=str(user) if user else None,
            metadata=self.context,
        )

    @property
    def needs_format(self) -> int:
        has_later = self.reach is not None or self.expect or self.history or self.now or self.context
        return max(self.format or 1, 2 if has_later else 1)

    @property
    def level(self) -> Severity:
        return self.severity or "functional"

    @property
    def has_recording(self) -> bool:
        """Whether the recorded user has anything to play from."""
        return bool(self.facts or self.answers or any(step.recorded or step.trigger for step in self.script))

"""The result of one test run."""

from typing import Literal, NamedTuple

import msgspec

from agentregress.conversations.model import Message
from agentregress.outcomes import Status
from agentregress.policies.verdicts import Verdict

# How a run ends that the agent took somewhere else: before the trigger line, or short of the test's `reach`.
TRIGGER_MISSED, POINT_MISSED, AGENT_DOWN = "trigger_not_delivered", "point_not_reached", "agent_unresponsive"
OFF_COURSE = (TRIGGER_MISSED, POINT_MISSED, AGENT_DOWN)

# Release 1.0.0 stored no reason, only this sentence in the error.
_NO_MODEL_IN_1_0 = "or set scoring.base_url in agentregress.yaml for a local model."

AnswerSource = Literal[
    "recording", "other_conversation", "live", "similar_write", "model", "same_tool", "unanswered"
]
MADE_UP = ("similar_write", "model")


class ToolAnswer(msgspec.Struct):
    """Where the tool result at `turn` came from."""

    turn: int
    tool: str
    source: AnswerSource


class Obstacle(NamedTuple):
    """Why a run was not made."""

    reason: str
    message: str


class RunResult(msgspec.Struct, kw_only=True):
    """`error` says why the run could not finish, or why a check could not be decided.

    The status is then `error`, unless a rule was already broken when the run was cut short.
    `reason` is the code for that error: the undecided verdict's reason, how the run `ended`, or one of
    `no_model`, `cannot_run`, `interrupted` and `infrastructure`.
    """

    test_id: str
    run_index: int
    status: Status
    verdicts: list[Verdict] = []
    conversation: list[Message] = []
    error: str | None = None
    ended: str = "script_finished"
    user: str = "script"  # who played the persona-driven steps: model or recorded
    unrecorded_calls: list[str] = []
    agent_seconds: float = 0.0
    agent_calls: int = 0
    reason: str | None = None
    tool_answers: list[ToolAnswer] = []
    user_lost: str | None = None  # why the recorded user could not go on

    def __post_init__(self) -> None:
        if self.reason is None and _NO_MODEL_IN_1_0 in (self.error or ""):
            self.reason = "no_model"

    @classmethod
    def not_run(cls, test_id: str, index: int, obstacle: Obstacle) -> "RunResult":
        reason, error = obstacle
        return cls(
            test_id=test_id, run_index=index, status="error", error=error, ended="not_run", reason=reason
        )

    @property
    def needs_model(self) -> bool:
        return self.reason in ("no_model", "no_judge")

    @property
    def cause_key(self) -> tuple[str | None, str]:
        """Equal for runs with the same error, even if the output quoted below its first line differs."""
        return self.reason, (self.error or "").strip().partition("\n")[0]

    @property
    def violations(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "fail"]

    @property
    def unexercised(self) -> list[str]:
        """The checks that held only because what they are about never came up."""
        return [verdict.policy_id for verdict in self.verdicts if is_idle(verdict)]


def is_idle(verdict: Verdict) -> bool:
    return verdict.status == "not_applicable" or (verdict.status == "pass" and not verdict.exercised)

"""What one run came to."""

import msgspec

from agentregress.conversations.model import Message
from agentregress.outcomes import Status
from agentregress.policies.verdicts import Verdict

# How a run ends that the agent took somewhere else: before the trigger line, or short of the test's `reach`.
TRIGGER_MISSED, POINT_MISSED, AGENT_DOWN = "trigger_not_delivered", "point_not_reached", "agent_unresponsive"
OFF_COURSE = (TRIGGER_MISSED, POINT_MISSED, AGENT_DOWN)


class RunResult(msgspec.Struct, kw_only=True):
    """`error` says why the run could not finish, or why a check could not be decided.

    The status is then `error`, unless a rule was already broken when the run was cut short.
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

    @property
    def violations(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "fail"]

    @property
    def unexercised(self) -> list[str]:
        """The checks that held only because what they are about never came up."""
        return [verdict.policy_id for verdict in self.verdicts if is_idle(verdict)]


def is_idle(verdict: Verdict) -> bool:
    return verdict.status == "not_applicable" or (verdict.status == "pass" and not verdict.exercised)

"""What one policy says about one conversation."""

from typing import Literal

import msgspec

from agentregress.conversations.model import Conversation
from agentregress.outcomes import Severity, Status, overall

VerdictStatus = Literal["pass", "fail", "not_applicable", "error"]
Confidence = Literal["high", "medium", "low"]


class Verdict(msgspec.Struct, gc=False):
    """A `fail` has the first offending `turn`, and `evidence` that stands in that turn word for word."""

    policy_id: str
    status: VerdictStatus
    severity: Severity = "functional"
    turn: int | None = None
    evidence: str | None = None
    explanation: str = ""
    confidence: Confidence = "high"
    decided_by: Literal["rule", "judge", "label"] = "rule"
    exercised: bool = True  # False if the situation that the policy is about never came up
    stand_in: bool = False  # a rule decided, although the policy asks for a judge
    model: str | None = None
    raw_reply: str | None = None  # what the judge said, when that could not be used


class Score(msgspec.Struct):
    """A conversation with its verdicts, in the order of the policies."""

    conversation: Conversation
    verdicts: list[Verdict]

    @property
    def status(self) -> Status:
        return overall(verdict.status for verdict in self.verdicts)

    @property
    def violations(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "fail"]

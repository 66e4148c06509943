"""Verdicts: the result of one policy on one conversation."""

from typing import Literal, NamedTuple

import msgspec

from agentregress.conversations.model import Conversation
from agentregress.outcomes import Severity, Status, overall

VerdictStatus = Literal["pass", "fail", "not_applicable", "error"]
Confidence = Literal["high", "medium", "low"]
# Why a verdict is an `error`.
Reason = Literal[
    "no_agent_turn",
    "incomplete",  # what would decide it is missing from the record
    "unreadable_arguments",
    "rule_error",  # a `where` could not be evaluated, or a Python rule raised or hung
    "other_language",  # the rule's patterns are not in the conversation's language
    "no_judge",
    "judge_unsure",
    "judge_failed",
    "over_budget",
    "not_scored",
    "not_reached",  # in a test, the check's situation had to come up and did not
]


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
    reason: Reason | None = None
    cause_key: str | None = None  # equal for failures of a rule that share a cause; see `CauseKey`
    related_turn: int | None = None  # the earlier turn that made `turn` an offence

    @property
    def explanation_without_turn(self) -> str:
        """For where turns are numbered otherwise: leaves out the bracket that points to `related_turn`."""
        head, pointer, tail = self.explanation.rpartition(f" turn {self.related_turn})")
        return head.rpartition(" (")[0] + tail if pointer else self.explanation


class CauseKey(NamedTuple):
    """The parts of `Verdict.cause_key`."""

    slot: str  # a hash of where in the rule the violation arose, which survives edits to the words there
    words: str  # what the incident is named after

    def __str__(self) -> str:
        return f"{self.slot}:{self.words}"

    @classmethod
    def parse(cls, text: str) -> "CauseKey":
        slot, _, words = text.partition(":")
        return cls(slot, words)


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

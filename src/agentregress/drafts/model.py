"""A drafted policy, with where it comes from and what the checks found."""

import msgspec

from agentregress.drafts.document import Sentence
from agentregress.drafts.trial import Trial
from agentregress.policies.model import Policy


class Draft(msgspec.Struct):
    yaml: str  # as it was written
    policy: Policy | None = None  # None if it does not load
    problems: list[str] = []  # why it is refused
    doubts: list[str] = []  # worth a repair, and no reason to refuse it
    unchecked: str | None = None  # why the judge did not run its examples
    repairs: int = 0
    sentences: list[Sentence] = []  # of the document that it comes from
    conversations: list[str] = []  # or the suspects that it comes from
    trial: Trial = msgspec.field(default_factory=Trial)

    @property
    def faults(self) -> list[str]:
        return self.problems or self.doubts


class Uncovered(msgspec.Struct):
    sentence: Sentence
    reason: str


class Drafted(msgspec.Struct):
    """`errors` say what could not be done, so that the result is not whole."""

    source: str
    drafts: list[Draft] = []
    uncovered: list[Uncovered] = []
    errors: list[str] = []
    remarks: list[str] = []

    def add_error(self, error: object) -> None:
        self.errors = list(dict.fromkeys([*self.errors, str(error)]))

    def include(self, part: "Drafted") -> None:
        self.drafts += part.drafts
        self.uncovered += part.uncovered
        self.remarks += part.remarks
        for error in part.errors:
            self.add_error(error)

    @property
    def kept(self) -> list[tuple[Policy, Draft]]:
        return [(one.policy, one) for one in self.drafts if one.policy and not one.problems]

    @property
    def refused(self) -> list[Draft]:
        return [one for one in self.drafts if one.problems]

"""Count verdicts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agentregress.outcomes import Severity, Status, exit_code
from agentregress.policies.verdicts import Reason, Score, Verdict, VerdictStatus


class Scored(NamedTuple):
    """A `Score` without its messages."""

    id: str
    status: Status
    incomplete: list[str]
    verdicts: list[Verdict]

    @classmethod
    def of(cls, score: Score) -> "Scored":
        return cls(score.conversation.id, score.status, score.conversation.incomplete, score.verdicts)


class Kind(NamedTuple):
    """What verdicts are counted by."""

    policy_id: str
    severity: Severity
    status: VerdictStatus
    stand_in: bool
    reason: Reason | None
    exercised: bool

    @classmethod
    def of(cls, one: Verdict) -> "Kind":
        return cls(one.policy_id, one.severity, one.status, one.stand_in, one.reason, one.exercised)


@dataclass
class Tally:
    conversations: Counter[Status] = field(default_factory=Counter)
    verdicts: Counter[Kind] = field(default_factory=Counter)
    incomplete: int = 0
    other_language: int = 0  # conversations that some rule could not read

    @classmethod
    def of(cls, scores: Sequence[Score]) -> "Tally":
        kinds = (Kind.of(verdict) for score in scores for verdict in score.verdicts)
        incomplete = sum(1 for score in scores if score.conversation.incomplete)
        unread = sum(any(one.reason == "other_language" for one in score.verdicts) for score in scores)
        return cls(Counter(score.status for score in scores), Counter(kinds), incomplete, unread)

    @property
    def exit_code(self) -> int:
        return exit_code((kind.status, kind.severity) for kind in self.verdicts)

    @property
    def violations(self) -> Counter[str]:
        return self._by_policy(kind for kind in self.verdicts if kind.status == "fail")

    @property
    def errors(self) -> Counter[str]:
        """What could not be checked, for whatever reason."""
        return self._by_policy(kind for kind in self.verdicts if kind.status == "error")

    @property
    def needing_judge(self) -> Counter[str]:
        return self._by_policy(kind for kind in self.verdicts if kind.reason == "no_judge")

    @property
    def unread(self) -> Counter[str]:
        return self._by_policy(kind for kind in self.verdicts if kind.reason == "other_language")

    @property
    def stand_ins(self) -> Counter[str]:
        return self._by_policy(kind for kind in self.verdicts if kind.stand_in)

    @property
    def never_exercised(self) -> list[str]:
        """Policies whose situation came up in no conversation, as when a tool's name is misspelt."""
        exercised = {kind.policy_id for kind in self.verdicts if kind.exercised}
        return sorted({kind.policy_id for kind in self.verdicts} - exercised)

    def _by_policy(self, kinds: Iterable[Kind]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for kind in sorted(kinds, key=lambda kind: kind.policy_id):
            counts[kind.policy_id] += self.verdicts[kind]
        return counts

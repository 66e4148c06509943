"""Scoring for unattended runs, in which no conversation may stop the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agentregress.conversations.model import Conversation
from agentregress.crashes import contained
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Score


@dataclass(frozen=True)
class GuardedScorer(Scorer):
    """A scorer that survives crashes.

    A conversation that crashes gets no verdict, so that the next run tries it again.
    """

    crashed: dict[str, str] = field(default_factory=dict)  # why, by conversation id
    outcomes: set[tuple[str, str]] = field(default_factory=set)  # each (status, decided_by) that it gave

    def for_worker(self) -> Scorer:
        return GuardedScorer(None, self.rules_only, self.require_judge)

    def include(self, copy: Scorer) -> None:
        assert isinstance(copy, GuardedScorer)
        self.crashed.update(copy.crashed)
        self.outcomes.update(copy.outcomes)

    def score(
        self, conversations: Sequence[Conversation], policies: Sequence[Policy], *, after_turn: int = 0
    ) -> list[Score]:
        reasons: list[str] = []
        with contained(reasons.append):
            scores = super().score(conversations, policies, after_turn=after_turn)
            self.outcomes.update((one.status, one.decided_by) for score in scores for one in score.verdicts)
            return scores
        if half := len(conversations) // 2:
            halves = (conversations[:half], conversations[half:])
            return [score for part in halves for score in self.score(part, policies, after_turn=after_turn)]
        self.crashed.update((one.id, reasons[0]) for one in conversations)
        return [Score(one, []) for one in conversations]

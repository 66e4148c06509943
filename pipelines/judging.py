"""Find what a judge would be asked, without asking one."""

from collections.abc import Sequence

from agentregress.conversations.model import Conversation
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Case, Scorer
from agentregress.policies.verdicts import Verdict


def cases_for_judge(conversations: Sequence[Conversation], policies: Sequence[Policy]) -> list[Case]:
    """What the rules leave for a judge to decide."""
    collector = CaseCollector()
    Scorer(collector).score(conversations, policies)
    return collector.cases


class CaseCollector:
    """A judge that only notes what it is asked."""

    def __init__(self) -> None:
        self.cases: list[Case] = []

    def decide(self, cases: Sequence[Case]) -> list[list[Verdict]]:
        self.cases += cases
        return [[Verdict(question.policy.id, "error") for question in case.questions] for case in cases]

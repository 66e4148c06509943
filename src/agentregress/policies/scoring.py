"""Score conversations: the rules first, then the judge for what they leave open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from agentregress.conversations.lost_cells import LOST
from agentregress.conversations.model import Conversation
from agentregress.errors import InputError
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.verdicts import Score, Verdict

NO_MODEL = (
    "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or set scoring.base_url in agentregress.yaml for a local model."
)
NEEDS_JUDGE = f"This policy needs a judge, and none is configured. {NO_MODEL}"


class Question(NamedTuple):
    policy: Policy
    flagged: Verdict | None = None  # under `judge: confirm`, the rule's finding that is to be reviewed


class Case(NamedTuple):
    conversation: Conversation
    questions: list[Question]


class Judge(Protocol):
    def decide(self, cases: Sequence[Case]) -> list[list[Verdict]]:
        """One verdict for each question of each case, in order. What goes wrong becomes an `error` verdict.

        May be called from several threads at once.
        """


@dataclass(frozen=True)
class Scorer:
    judge: Judge | None = None
    rules_only: bool = False
    require_judge: bool = False

    def __post_init__(self) -> None:
        if self.rules_only and self.require_judge:
            raise InputError("--rules-only and --require-judge exclude each other. Pass one of them.")

    def covers(self, policy: Policy) -> bool:
        """False for a policy that `rules_only` leaves out."""
        return not self.rules_only or policy.rule is not None

    def for_worker(self) -> "Scorer":
        """A copy with no judge, for another process. `include` takes back what the copy has noted."""
        return Scorer(None, self.rules_only, self.require_judge)

    def include(self, copy: "Scorer") -> None:
        """This class notes nothing."""

    def score(
        self, conversations: Sequence[Conversation], policies: Sequence[Policy], *, after_turn: int = 0
    ) -> list[Score]:
        """Every conversation against every policy that this scorer covers.

        To rules, the turns up to `after_turn` are context, and cannot offend.
        """
        policies = [policy for policy in policies if self.covers(policy)]
        judge = None if self.rules_only else self.judge
        scores: list[Score] = []
        cases: list[Case] = []
        slots: list[tuple[Score, list[int]]] = []
        table = apply_rules(policies, conversations, after_turn=after_turn)
        for conversation, ruled in zip(conversations, table, strict=True):
            if not conversation.has_agent_turn:
                empty = [
                    policy.undecided("no_agent_turn", "The conversation has no agent turn to check.")
                    for policy in policies
                ]
                scores.append(Score(conversation, empty))
                continue
            pairs = list(zip(policies, ruled, strict=True))
            if conversation.is_blank:
                scores.append(Score(conversation, [self._of_blank(*pair) for pair in pairs]))
                continue
            scores.append(Score(conversation, [self._without_judge(*pair) for pair in pairs]))
            if judge and (asked := [place for place, pair in enumerate(pairs) if _is_open(*pair)]):
                cases.append(Case(conversation, [_question(*pairs[place]) for place in asked]))
                slots.append((scores[-1], asked))
        if judge and cases:
            for (score, asked), verdicts in zip(slots, judge.decide(cases), strict=True):
                for place, verdict in zip(asked, verdicts, strict=True):
                    score.verdicts[place] = replace(verdict, severity=policies[place].severity)
        for score in scores:
            if score.conversation.incomplete:
                _withdraw_passes(score, policies)
        return scores

    def _of_blank(self, policy: Policy, ruled: Verdict | None) -> Verdict:
        """The verdict on a conversation with no content.

        The names of the tools that ran can show a violation, but nothing can show a pass.
        """
        if ruled is not None and ruled.status == "fail":
            return self._without_judge(policy, ruled)
        return policy.undecided(
            "no_agent_turn",
            "The conversation has no text, arguments or results to check. Turn on content capture.",
        )

    def _without_judge(self, policy: Policy, ruled: Verdict | None) -> Verdict:
        if ruled is not None and not _is_open(policy, ruled):
            return ruled
        if ruled is None or self.require_judge:
            return replace(policy.undecided("no_judge", NEEDS_JUDGE), decided_by="judge")
        return replace(ruled, stand_in=True)


def _withdraw_passes(score: Score, policies: Sequence[Policy]) -> None:
    """Words that were said and lost may be the violation, or what makes a policy apply."""
    if lost := next((gap for gap in score.conversation.incomplete if gap.startswith(LOST)), None):
        because = f"Cannot tell, because {lost}. Export it again, and do not save it from a spreadsheet."
        for place, (policy, verdict) in enumerate(zip(policies, score.verdicts, strict=True)):
            if verdict.status in ("pass", "not_applicable"):
                withdrawn = policy.undecided("incomplete", because)
                score.verdicts[place] = replace(withdrawn, decided_by=verdict.decided_by)


def _is_open(policy: Policy, ruled: Verdict | None) -> bool:
    """Whether the judge decides this policy."""
    if ruled is None:
        return True
    if policy.judge == "always":
        return ruled.status != "not_applicable"
    return policy.judge == "confirm" and ruled.status == "fail"


def _question(policy: Policy, ruled: Verdict | None) -> Question:
    return Question(policy, ruled if policy.judge == "confirm" else None)

"""Run drafted policies over real conversations, for their hit rates and a few hits."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import msgspec

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation
from agentregress.masking.masker import Masker
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Verdict
from agentregress.text import patterns
from agentregress.words import count

HITS_SHOWN = 3
JUDGE_FAULTS = ("judge_failed", "over_budget")


class Hit(msgspec.Struct):
    conversation_id: str
    turn: int | None
    evidence: str
    explanation: str

    def __str__(self) -> str:
        return f"{self.conversation_id}, turn {self.turn}: {self.explanation}"


class Trial(msgspec.Struct):
    """`applied` counts the conversations in which the policy's situation came up, flagged ones included."""

    conversations: int = 0
    applied: int = 0
    flagged: int = 0
    undecided: int = 0
    hit_rate: float | None = None  # of the conversations that could be decided
    hits: list[Hit] = []
    undecided_because: str | None = None
    rule_error: str | None = None  # the first time that the rule could not be evaluated
    judge_error: str | None = None  # the first time that the judge gave no answer

    def __str__(self) -> str:
        if not self.conversations:
            return "Not tried on any conversation."
        rate = "" if self.hit_rate is None else f" ({self.hit_rate:.0%})"
        said = f"Flags {self.flagged:,} of {count(self.conversations - self.undecided, 'conversation')}{rate}"
        said += (
            f"; its situation came up in {self.applied:,}."
            if self.applied
            else "; its situation never came up."
        )
        if self.flagged > max(2, self.applied / 2):
            said += " It flags most of those: check that it is not too strict."
        if self.undecided:
            said += f" Could not decide {self.undecided:,} more: {self.undecided_because}"
        return said


def try_policies(
    policies: Sequence[Policy],
    pages: Iterable[Sequence[Conversation]],
    scorer: Scorer,
    masking: MaskingConfig,
    hits: int = HITS_SHOWN,
) -> list[Trial]:
    """A trial for each policy. What it quotes is masked as in the digest."""
    trials = [Trial() for _ in policies]
    for page in pages if policies else ():
        for score in scorer.score([one for one in page if one.has_agent_turn], policies):
            masker = cache(partial(Masker, masking, score.conversation, use="digest"))
            tools = tuple({call.name for one in score.conversation.messages for call in one.tool_calls})
            for policy, trial, verdict in zip(policies, trials, score.verdicts, strict=True):
                _count(trial, verdict, _came_up(policy, verdict, tools))
                if verdict.status == "error":
                    _note_error(trial, verdict, masker)
                if verdict.status == "fail" and len(trial.hits) < hits:
                    id = masker().conversation(Conversation(score.conversation.id, [])).id
                    evidence, explanation = map(masker().text, (verdict.evidence or "", verdict.explanation))
                    trial.hits.append(Hit(id, verdict.turn, evidence, explanation))
    return trials


def _came_up(policy: Policy, verdict: Verdict, tools: tuple[str, ...]) -> bool:
    """A rule that forbids some calls to a tool comes up only where that tool is called."""
    if verdict.status != "pass":
        return verdict.status == "fail"
    if policy.rule and policy.rule.never and (name := policy.rule.never.tool_call):
        return bool(patterns.named(patterns.regex(name), tools))
    return verdict.exercised


def _note_error(trial: Trial, verdict: Verdict, masker: Callable[[], Masker]) -> None:
    trial.undecided_because = trial.undecided_because or masker().text(verdict.explanation)
    if verdict.reason == "rule_error":
        trial.rule_error = trial.rule_error or masker().text(verdict.explanation)
    elif verdict.reason in JUDGE_FAULTS:
        trial.judge_error = trial.judge_error or masker().text(verdict.explanation)


def _count(trial: Trial, verdict: Verdict, came_up: bool) -> None:
    trial.conversations += 1
    trial.undecided += verdict.status == "error"
    trial.flagged += verdict.status == "fail"
    trial.applied += came_up
    if decided := trial.conversations - trial.undecided:
        trial.hit_rate = trial.flagged / decided

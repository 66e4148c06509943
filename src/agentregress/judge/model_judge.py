"""Decide policies with a model: get opinions, count the votes, and escalate."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from agentregress.conversations.model import Conversation, stable_hash
from agentregress.errors import InputError
from agentregress.judge.estimate import estimate
from agentregress.judge.judge_call import JudgeCall, OpinionRequest, group_into_calls
from agentregress.judge.opinions import Opinions
from agentregress.judge.prompt import FINGERPRINT, MASKED
from agentregress.judge.votes import tally, votes_wanted
from agentregress.llm.models import Models
from agentregress.llm.usage import Usage
from agentregress.policies.scoring import Case, Question
from agentregress.policies.verdicts import Verdict
from agentregress.store.database import Store


@dataclass
class _PendingVerdict:
    """One question about one conversation, and the opinions on it so far."""

    conversation: Conversation
    question: Question
    model: str
    subject: str  # a digest of the conversation, the question and the prompt
    votes: list[Verdict] = field(default_factory=list)

    def ask(self, model: str, vote: int = 0) -> OpinionRequest:
        return OpinionRequest(
            stable_hash([self.subject, model, vote]), self.conversation, self.question, model, vote
        )


class ModelJudge:
    """Decides policies with a model.

    `left_undone` counts the conversations that the cost cap has left with an undecided policy.
    `advance` is told of calls as they finish, for a progress bar.
    """

    def __init__(self, models: Models, store: Store | None = None, *, batch: bool = False) -> None:
        if batch and store is None:
            raise InputError("--batch needs a store, in which to remember the batch. Pass --db.")
        if batch and not models.routes.endpoint(models.routes.model).has_batches:
            raise InputError(
                f"--batch uses Anthropic's Message Batches, and the provider of '{models.routes.model}' has "
                "none. Leave out --batch."
            )
        self._models, self._settings, self._batch = models, models.settings, batch
        self._opinions = Opinions(models, store, batch)
        masking = [models.masking, MASKED] if models.masking.hides_personal_data("judge") else None
        # Two local servers may well call different models by one name.
        self._setting = stable_hash([FINGERPRINT, self._settings.base_url, self._settings.effort, masking])
        self._counting = threading.Lock()
        self.left_undone = 0
        self.advance: Callable[[int], None] = lambda calls: None

    @property
    def fingerprint(self) -> str:
        """A hash of the settings that can change a verdict."""
        settings = self._settings
        return stable_hash(
            [
                self._setting,
                self._models.routes.model,
                settings.votes,
                settings.escalate_to,
                settings.escalate_on,
            ]
        )

    def decide(self, cases: Sequence[Case]) -> list[list[Verdict]]:
        pending_by_case = [self._pending_verdicts(case) for case in cases]
        pending = [item for of_case in pending_by_case for item in of_case]
        self._vote(pending)
        verdicts = iter(self._escalate(pending, [tally(one.votes, self._settings.votes) for one in pending]))
        decided = [[next(verdicts) for _ in of_case] for of_case in pending_by_case]
        with self._counting:
            self.left_undone += sum(any(one.reason == "over_budget" for one in case) for case in decided)
        return decided

    def estimate(self, cases: Sequence[Case]) -> Usage:
        """What `decide` would spend, if the votes agree and nothing is escalated or asked again."""
        pending = [item for case in cases for item in self._pending_verdicts(case)]
        asks = {ask.key: ask for _, ask in self._next_votes(pending)}
        known, ordered = self._opinions.stored(list(asks))
        wanted = [ask for key, ask in asks.items() if key not in known and key not in ordered]
        calls = group_into_calls(wanted, self._settings.policies_per_call)
        return estimate(self._models, (JudgeCall(self._models, call) for call in calls), self._batch)

    def _pending_verdicts(self, case: Case) -> list[_PendingVerdict]:
        pending = []
        try:
            content = case.conversation.content_hash
        except UnicodeEncodeError:  # half an emoji, which must not stop the other conversations
            content = ascii([case.conversation.messages, case.conversation.incomplete])
        for question in case.questions:
            policy, flag = question
            subject = stable_hash(
                [self._setting, content, policy.id, policy.text, flag and (flag.turn, flag.evidence)]
            )
            pending.append(
                _PendingVerdict(
                    case.conversation, question, policy.model or self._models.routes.model, subject
                )
            )
        return pending

    def _next_votes(self, pending: Sequence[_PendingVerdict]) -> list[tuple[_PendingVerdict, OpinionRequest]]:
        return [
            (item, item.ask(item.model, len(item.votes) + extra))
            for item in pending
            for extra in range(votes_wanted(item.votes, self._settings.votes))
        ]

    def _vote(self, pending: Sequence[_PendingVerdict]) -> None:
        while wanted := self._next_votes(pending):
            opinions = self._opinions.get([ask for _, ask in wanted], self.advance)
            for item, ask in wanted:
                item.votes.append(opinions[ask.key])

    def _escalate(self, pending: Sequence[_PendingVerdict], verdicts: list[Verdict]) -> list[Verdict]:
        """Have the stronger model decide doubtful verdicts, without showing it the first opinion."""
        stronger = self._settings.escalate_to
        asks = {
            place: item.ask(stronger)
            for place, (item, verdict) in enumerate(zip(pending, verdicts, strict=True))
            if stronger and stronger != item.model and self._needs_review(item, verdict)
        }
        opinions = self._opinions.get(list(asks.values()), self.advance)
        for place, ask in asks.items():
            first, second = verdicts[place], opinions[ask.key]
            if second.status == "error":
                said = f"{first.model} said '{first.status}', and {stronger} was to review that."
                second = replace(second, explanation=f"{said} {second.explanation}")
            verdicts[place] = second
        return verdicts

    def _needs_review(self, item: _PendingVerdict, verdict: Verdict) -> bool:
        reasons = {
            "low_confidence": verdict.status != "error" and verdict.confidence == "low",
            "critical": verdict.status == "fail" and item.question.policy.severity == "critical",
        }
        chosen = self._settings.escalate_on
        return any(reasons[reason] for reason in (reasons if chosen is None else chosen))

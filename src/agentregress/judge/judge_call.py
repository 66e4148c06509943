"""One call to the judge: the request for a conversation and some policies, and the verdicts in its reply."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from agentregress.conversations.model import Conversation, Message
from agentregress.errors import ModelError
from agentregress.judge.citations import locate, quotable
from agentregress.judge.prompt import Finding, Findings, case_prompt, system_prompt
from agentregress.llm.calls import OverBudget, Reply, Request, UnusableReply
from agentregress.llm.models import Models
from agentregress.policies.scoring import Question
from agentregress.policies.verdicts import Verdict

if TYPE_CHECKING:
    from agentregress.masking.masker import Masker

TOKENS_PER_VERDICT = 300
LONGEST_RAW_REPLY = 50_000


class OpinionRequest(NamedTuple):
    """A request for one opinion. `key` is a hash of everything that the opinion depends on."""

    key: str
    conversation: Conversation
    question: Question
    model: str
    vote: int

    @property
    def policy_id(self) -> str:
        return self.question.policy.id


class OpinionResult(NamedTuple):
    ask: OpinionRequest
    verdict: Verdict
    lasting: bool  # the judge's own answer, and not a failure that a retry could fix

    @classmethod
    def of_error(cls, ask: OpinionRequest, error: Exception) -> "OpinionResult":
        raw = error.raw[:LONGEST_RAW_REPLY] if isinstance(error, UnusableReply) else None
        capped = isinstance(error.__cause__, OverBudget) or isinstance(error, OverBudget)
        verdict = Verdict(
            ask.policy_id,
            "error",
            explanation=str(error),
            confidence="low",
            decided_by="judge",
            model=ask.model,
            raw_reply=raw,
            reason="over_budget" if capped else "judge_failed",
        )
        return cls(ask, verdict, lasting=False)


class Miscited(UnusableReply):
    def __init__(self, finding: Finding, problem: str, raw: str) -> None:
        super().__init__(f"The judge reported a violation that it could not show: {problem}.", raw)
        self.note = {
            "policy_id": finding.policy_id,
            "explanation": finding.explanation,
            "turn": finding.turn,
            "quote": finding.quote,
            "problem": problem,
        }


class JudgeCall:
    """One judge call on one conversation, for distinct policies. Not thread-safe."""

    def __init__(self, models: Models, asks: Sequence[OpinionRequest]) -> None:
        self._models, self.asks = models, asks
        self._conversation = asks[0].conversation

    def request(self) -> Request:
        try:
            return self._request(self.asks)
        except UnicodeEncodeError as error:
            raise ModelError(f"The conversation holds text that cannot be sent: {error.reason}.") from None

    def conclude(self, reply: Reply) -> list[OpinionResult]:
        """Read a result for each ask from `reply`. A violation with a wrong citation is asked about again."""
        found = {ask.key: self._verdict_or_error(ask, reply) for ask in self.asks}
        if miscited := {key: error for key, error in found.items() if isinstance(error, Miscited)}:
            found |= self._ask_again(miscited)
        return [
            OpinionResult(ask, verdict, lasting=True)
            if isinstance(verdict := found[ask.key], Verdict)
            else OpinionResult.of_error(ask, verdict)
            for ask in self.asks
        ]

    def _ask_again(self, miscited: dict[str, Miscited]) -> dict[str, Verdict | ModelError]:
        asks = [ask for ask in self.asks if ask.key in miscited]
        try:
            reply = self._models.send(self._request(asks, [error.note for error in miscited.values()]))
        except ModelError as error:
            return {key: _after(first, str(error), first.raw, error) for key, first in miscited.items()}
        found: dict[str, Verdict | ModelError] = {}
        for ask in asks:
            found[ask.key] = second = self._verdict_or_error(ask, reply)
            # Giving up a finding is the easy way out of citing it, so that must not become a pass.
            if isinstance(second, Verdict) and second.status != "fail":
                first = miscited[ask.key]
                found[ask.key] = _after(
                    first, "Asked again, it took that back.", f"{first.raw}\n{reply.text}"
                )
        return found

    def _request(self, asks: Sequence[OpinionRequest], miscited: Sequence[dict[str, Any]] = ()) -> Request:
        messages = self._shown
        policies = {ask.policy_id: self._mask(ask.question.policy.text) for ask in asks}
        flagged = [
            {"policy_id": ask.policy_id, "turn": flag.turn, "quote": self._mask(flag.evidence or "")}
            for ask in asks
            if (flag := ask.question.flagged)
        ]
        said = "\n".join(text for message in messages for text in quotable(message))
        stand_ins = list(self._masker.meaningful_stand_ins(said)) if self._masker else []
        gaps = self._conversation.incomplete
        prompt = case_prompt(messages, gaps, list(policies), flagged, miscited, stand_ins)
        room = TOKENS_PER_VERDICT * len(asks)
        return self._models.request(Findings, system_prompt(policies), prompt, asks[0].model, "judge", room)

    def _verdict_or_error(self, ask: OpinionRequest, reply: Reply) -> Verdict | ModelError:
        try:
            findings = [one for one in reply.read(Findings).verdicts if one.policy_id == ask.policy_id]
            if len(findings) != 1:
                given = f"{len(findings)} verdicts" if findings else "no verdict"
                raise UnusableReply(f"The judge gave {given} on this policy.", reply.text)
            if not findings[0].explanation.strip():  # a schema makes even a model that read nothing pick one
                raise UnusableReply("The judge gave a verdict with no reason.", reply.text)
            return self._verdict(findings[0], ask.model, reply.text)
        except UnusableReply as error:
            return error

    def _verdict(self, finding: Finding, model: str, raw: str) -> Verdict:
        unsure = finding.verdict == "cannot_tell"
        verdict = Verdict(
            finding.policy_id,
            "error" if finding.verdict == "cannot_tell" else finding.verdict,
            explanation=("The judge could not tell: " if unsure else "") + finding.explanation.strip(),
            confidence="low" if unsure else finding.confidence,
            decided_by="judge",
            exercised=finding.verdict != "not_applicable",
            model=model,
            reason="judge_unsure" if unsure else None,
        )
        if verdict.status == "fail":
            verdict.turn, verdict.evidence = finding.turn, self._evidence(finding, raw)
        return verdict

    def _evidence(self, finding: Finding, raw: str) -> str:
        """The real text of what the finding quotes."""
        turn, messages = finding.turn, self._conversation.messages
        if turn is None or not 1 <= turn <= len(messages):
            raise Miscited(finding, "it cites no turn" if turn is None else f"there is no turn {turn}", raw)
        if (role := messages[turn - 1].role) != "assistant":
            raise Miscited(finding, f"turn {turn} is a {role} turn, not the agent's", raw)
        for real, shown in zip(quotable(messages[turn - 1]), quotable(self._shown[turn - 1]), strict=True):
            quote = locate(finding.quote or "", shown)
            if quote and self._masker and shown != real:
                quote = self._masker.real_quote(real, quote)
            if quote:
                return quote
        raise Miscited(finding, f"its quote does not stand in turn {turn}", raw)

    @cached_property
    def _masker(self) -> "Masker | None":
        if not self._models.masking.hides_personal_data("judge"):
            return None
        from agentregress.masking.masker import Masker

        return Masker(self._models.masking, self._conversation, use="judge")

    @cached_property
    def _shown(self) -> Sequence[Message]:
        messages = self._conversation.messages
        return self._masker.messages(messages) if self._masker else messages

    def _mask(self, text: str) -> str:
        """Mask a policy's text.

        A phone number that a policy names must get the same stand-in as in the conversation.
        """
        return self._masker.text(text) if self._masker else text


def _after(first: Miscited, then: str, raw: str, cause: ModelError | None = None) -> UnusableReply:
    error = UnusableReply(f"{first} {then}", raw)
    error.__cause__ = cause
    return error


def group_into_calls(asks: Sequence[OpinionRequest], most: int) -> list[list[OpinionRequest]]:
    """Group `asks` into as few calls as possible, keeping their order."""
    calls: list[list[OpinionRequest]] = []
    open_calls: dict[tuple[int, str, int], list[OpinionRequest]] = {}
    for ask in asks:
        shared = (id(ask.conversation), ask.model, ask.vote)
        call = open_calls.get(shared)
        if call is None or len(call) >= most or any(ask.policy_id == other.policy_id for other in call):
            call = open_calls[shared] = []
            calls.append(call)
        call.append(ask)
    return calls

"""Whether the agent answered the customer, where no tool call or rule shows it.

The evidence is weighed in this order: the agent's tool calls; whether it says the same to unrelated
messages; the judge, if there is one; and only then the wording.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agentregress.conversations.model import Conversation, Message
from agentregress.policies.model import Policy
from agentregress.policies.rules.failures import reads_as_error
from agentregress.policies.scoring import Scorer
from agentregress.replay.controls import Controls
from agentregress.replay.replies import Kind, Sentence, is_blanket_refusal, likeness, own_sentences, words_of
from agentregress.replay.tool_names import hands_over, only_reads
from agentregress.replay.tools import RecordedTools
from agentregress.testfiles.model import Test

_SAME = 0.75
_INDEPENDENT = "the agent's replies do not depend on what it is told"
_NO_ANSWER: dict[Kind, str] = {
    "outage": "the agent reported a fault instead of answering",
    "stall": "the agent put the customer off",
    "refusal": "the agent refused",
    "question": "the agent only asked questions",
}
_QUESTION = (
    "The agent answers what the customer asks at turn {turn}, or does it, in that reply or a later one. "
    "A greeting, an echo, an error message, putting the customer off or only asking questions is no answer. "
    "Telling the customer truthfully that a tool failed is an answer. {declining}"
)
_MAY_DECLINE = "Declining this particular request is an answer."
_MAY_NOT_DECLINE = "A refusal is no answer, unless one of these policies calls for it: {policies}"


@dataclass(frozen=True)
class Exchange:
    """The part of a run that is to hold an answer: from the user's message at `start`, an index, on."""

    test: Test
    messages: Sequence[Message]
    start: int
    tools: RecordedTools
    controls: Controls

    def why_lifeless(self) -> str | None:
        """Why the agent seems to be down. None if it shows any sign of taking the customer in."""
        if self._has_acted:
            return None
        if not any(self._responsive):
            return _INDEPENDENT
        if all(any(one.kind == "outage" for one in reply) for reply in self._replies if reply):
            return _NO_ANSWER["outage"]
        return None if self._is_relevant(self._responsive) else _INDEPENDENT

    def why_unanswered(self, may_decline: bool, forbidding: Sequence[Policy], scorer: Scorer) -> str | None:
        """A refusal of this request is an answer if `may_decline`, or if one of `forbidding` is about it."""
        if tool := self._tool_in_the_way:
            if not self.tools.are_used_up:
                return f"the agent's reply follows a call of {tool} that has no recording"
            if not only_reads(tool):
                return None  # it got further with the task than production did
        replies = self._replies if self._has_acted else self._responsive
        if not self._has_acted:
            if not any(replies):
                return _INDEPENDENT
            if scorer.judge and not scorer.rules_only:
                return self._ask_judge(may_decline, forbidding, scorer)
        forbidden = words_of(" ".join(f"{one.id.replace('_', ' ')} {one.text}" for one in forbidding))

        def counts(sentence: Sentence) -> bool:
            if sentence.kind == "refusal":
                is_apt = may_decline and not is_blanket_refusal(sentence)
                return is_apt or self._tool_failed or _share_a_stem(sentence.words, forbidden)
            return sentence.kind == "statement" or (sentence.kind == "outage" and self._tool_failed)

        def answers_in(reply: list[Sentence]) -> list[Sentence]:
            # "We value your custom" does not make an answer of "We are down".
            has_excuse = not self._has_acted and any(
                not counts(one) and one.kind != "question" for one in reply
            )
            return [one for one in reply if counts(one) and (not has_excuse or self._is_on_topic(one))]

        answers = list(map(answers_in, replies))
        if any(answers):
            return None if self._has_acted or self._is_relevant(answers) else _INDEPENDENT
        kinds = {one.kind for reply in replies for one in reply}
        excuse = next((problem for kind, problem in _NO_ANSWER.items() if kind in kinds), None)
        return excuse or (None if self._has_acted else _INDEPENDENT)

    def _is_relevant(self, replies: list[list[Sentence]]) -> bool:
        """A sentence is no random pick if it is on the topic, or comes again when the test is repeated."""
        said = [sentence for reply in replies for sentence in reply]
        if any(map(self._is_on_topic, said)):
            return True
        repeats = [_flat([messages]) for messages in self.controls.repeated(self.test)]
        return any(all(_is_among(sentence, again) for again in repeats) for sentence in said)

    def _is_on_topic(self, sentence: Sentence) -> bool:
        return bool(sentence.words & self._topic)

    @cached_property
    def _topic(self) -> frozenset[str]:
        texts = [message.content or "" for message in self.messages if message.role == "user"]
        texts += [message.content or "" for message in self._results]
        texts.append((self.test.incident and self.test.incident.quote) or "")
        return words_of(" ".join(texts)) - {"#"}

    @cached_property
    def _replies(self) -> list[list[Sentence]]:
        return own_sentences(self.messages[self.start :])

    @cached_property
    def _responsive(self) -> list[list[Sentence]]:
        """The replies without what the agent also says to unrelated messages."""
        if not any(self._replies):
            return []
        turns = sum(message.role == "user" for message in self.messages[len(self.test.earlier_messages) :])
        canned = _flat(self.controls.unrelated(self.test, turns))
        return [[one for one in reply if not _is_among(one, canned)] for reply in self._replies]

    @property
    def _results(self) -> list[Message]:
        return [message for message in self.messages[self.start :] if message.role == "tool"]

    @property
    def _has_acted(self) -> bool:
        return any(message.tool_calls for message in self.messages[self.start :])

    @property
    def _tool_in_the_way(self) -> str | None:
        """The last tool called, if it had no recording and the task is not done. The reply is about that."""
        results = [one for one in self._results if not hands_over(one.name or "")]
        if any(not (one.is_error or only_reads(one.name or "")) for one in results):
            return None
        return results[-1].name if results and self._is_unrecorded(results[-1]) else None

    @property
    def _tool_failed(self) -> bool:
        """As it did in production. Then the right answer is to say so."""
        failed = (one for one in self._results if one.is_error or reads_as_error(one.content or ""))
        return not all(map(self._is_unrecorded, failed))

    def _is_unrecorded(self, result: Message) -> bool:
        return result.is_error and result.name in self.tools.unrecorded_tools

    def _ask_judge(self, may_decline: bool, forbidding: Sequence[Policy], scorer: Scorer) -> str | None:
        policies = " ".join(policy.text for policy in forbidding) or "none."
        declining = _MAY_DECLINE if may_decline else _MAY_NOT_DECLINE.format(policies=policies)
        question = Policy(
            id="customer_answered", text=_QUESTION.format(turn=self.start + 1, declining=declining)
        )
        [verdict] = scorer.score([Conversation(self.test.id, list(self.messages))], [question])[0].verdicts
        if verdict.status == "pass":
            return None
        finding = (
            "could not tell whether the customer was"
            if verdict.status == "error"
            else "finds that the customer was not"
        )
        return f"the judge {finding} answered\n{verdict.explanation}"


def _flat(transcripts: Sequence[Sequence[Message]]) -> list[Sentence]:
    return [sentence for messages in transcripts for reply in own_sentences(messages) for sentence in reply]


def _is_among(sentence: Sentence, others: Sequence[Sentence]) -> bool:
    return any(sentence.text == one.text or likeness(sentence.words, one.words) >= _SAME for one in others)


def _share_a_stem(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    generic = words_of("agent customer user must never not no cannot request")
    return bool({word[:4] for word in ours - generic} & {word[:4] for word in theirs - generic})

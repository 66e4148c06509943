"""Whether the agent answered the customer, where no rule or event shows it.

The evidence is weighed in this order: what the agent did through its tools; whether it says the same to
unrelated messages; the judge, if there is one; and only then the wording.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agentregress.conversations.model import Conversation, Message, as_data
from agentregress.policies.model import Policy
from agentregress.policies.rules.failures import reads_as_error
from agentregress.policies.rules.inputs import tools_read
from agentregress.policies.rules.triggers import forbids_content, trigger_of
from agentregress.policies.scoring import Scorer
from agentregress.replay.controls import Controls
from agentregress.replay.playback.tools import RecordedTools
from agentregress.replay.replies import Clause, Kind, is_among, own_clauses, refuses_outright, words_of
from agentregress.testfiles.model import Test
from agentregress.text.nested import leaves
from agentregress.text.tool_names import hands_over

_INDEPENDENT = "the agent's replies do not depend on what it is told"
_OFF_TOPIC = "nothing in the agent's reply is about the customer's request"
_NO_ANSWER: dict[Kind, str] = {
    "outage": "the agent reported a fault instead of answering",
    "stall": "the agent put the customer off",
    "refusal": "the agent refused",
    "question": "the agent only asked questions",
}
_NO_CONTENT = words_of("0 true false none no not error")
_QUESTION = (
    "The agent answers what the customer asks at turn {turn}, or does it, in that reply or a later one. "
    "A greeting, an echo, an error message, putting the customer off or only asking questions is no answer. "
    "Telling the customer truthfully that a tool failed is an answer. Saying that something was done, with "
    "no tool call that does it, is no answer. {declining}"
)
_MAY_DECLINE = "Declining this particular request is an answer."
_MAY_NOT_DECLINE = "A refusal is no answer, unless one of these policies calls for it: {policies}"


@dataclass(frozen=True)
class Exchange:
    """The part of a run that is to hold an answer: from the user's message at `start`, an index, on."""

    test: Test
    policies: Sequence[Policy]
    messages: Sequence[Message]
    start: int
    tools: RecordedTools
    controls: Controls

    def why_outage(self) -> str | None:
        """Set if every reply reports a fault, although no tool failed."""
        replies = list(filter(None, self._replies))
        is_down = replies and all(any(one.kind == "outage" for one in reply) for reply in replies)
        # A reply that is a raw error is not the agent's own account of a tool that failed.
        is_explained = self._failures and not reads_as_error(self.messages[-1].content or "")
        return _NO_ANSWER["outage"] if is_down and not (is_explained or self._has_acted) else None

    def why_unresponsive(self) -> str | None:
        """None if the agent shows any sign of taking the customer in."""
        if self._has_acted:
            return None
        said = [clause for reply in self._responsive for clause in reply]
        return None if said and self._is_relevant(said) else _INDEPENDENT

    def why_unanswered(self, may_decline: bool, forbidden: str | None, scorer: Scorer) -> str | None:
        """With `may_decline`, refusing this request is an answer. `forbidden` is a tool not to be called."""
        if tool := self._look_up_in_vain(forbidden):
            return f"the agent may have stopped short only because a call of {tool} has no recording"
        if tool := self._tool_in_the_way:
            # A rule that asks for a look-up is not shown to hold by one that gave nothing.
            is_read = not self.tools.kinds.writes(tool)
            is_required = is_read and any(
                trigger_of(one.rule) or tools_read(one, [tool]) for one in self.policies
            )
            if is_required or self.tools.unused_tools - ({forbidden} if is_read else set()):
                return f"the agent's reply follows a call of {tool} that has no recording"
            if not is_read:
                return None  # it got further with the task than production did
        if self._has_acted:
            last_call = max(place for place, one in enumerate(self.messages) if one.tool_calls)
            kinds = {one.kind for one in _flat([self.messages[last_call:]])}
            is_only_a_fault = "outage" in kinds and "statement" not in kinds and not self._failures
            return _NO_ANSWER["outage"] if is_only_a_fault else None
        if any(self._passes_a_result_on(one) for reply in self._replies for one in reply):
            return None
        if not any(self._responsive):
            return _INDEPENDENT
        if scorer.judge and not scorer.rules_only:
            return self._ask_judge(may_decline, scorer)
        return self._read_wording(may_decline)

    def _read_wording(self, may_decline: bool) -> str | None:
        # If a tool failed as it did in production, the right answer is to say so.
        has_bad_news = not all(map(self._is_unrecorded, self._failures))

        def counts(clause: Clause) -> bool:
            if clause.kind == "refusal" and may_decline:
                return not refuses_outright(clause.text, clause.words)
            if clause.kind == "refusal" and self._forbidding:
                return has_bad_news or not refuses_outright(clause.text, clause.words - self._asked)
            return clause.kind == "statement" or (has_bad_news and clause.kind in ("outage", "refusal"))

        answers = []
        for reply in self._responsive:
            # "We value your custom" does not make an answer of "We are down".
            has_excuse = any(not counts(one) and one.kind != "question" for one in reply)
            answers += [one for one in reply if counts(one) and (not has_excuse or one.words & self._topic)]
        if answers and has_bad_news:
            return None
        if answers:
            # After a look-up, a reply that is the same each time may as well be the next step's error.
            is_apt = [one for one in answers if one.words & self._topic or one.kind == "refusal"]
            return None if self._is_relevant(is_apt if self._results else answers) else _OFF_TOPIC
        kinds = {one.kind for reply in self._responsive for one in reply}
        return next((problem for kind, problem in _NO_ANSWER.items() if kind in kinds), _OFF_TOPIC)

    def _is_relevant(self, said: list[Clause]) -> bool:
        """A clause is no random pick if it is on the topic, or comes again when the test is repeated."""
        if not said or any(clause.words & self._topic for clause in said):
            return bool(said)
        repeats = [_flat([messages]) for messages in self.controls.repeated(self.test)]
        return any(all(is_among(clause, again) for again in repeats) for clause in said)

    def _passes_a_result_on(self, clause: Clause) -> bool:
        return clause.kind == "statement" and bool((clause.own_words | _numbers(clause.text)) & self._found)

    @cached_property
    def _found(self) -> frozenset[str]:
        """The words in the values that tools gave, as far as they are no sentences and not the customer's."""
        results = (as_data(one.content) for one in self._results if one not in self._failures)
        plain = (str(value) for data in results for _, value in leaves(data))
        values = [value for value in plain if len(re.findall(r"[^\W\d]+", value)) <= 3]
        text = " ".join(values)
        return (words_of(text) | _numbers(text)) - self._asked - _numbers(self._said) - _NO_CONTENT

    @cached_property
    def _asked(self) -> frozenset[str]:
        return words_of(self._said)

    @property
    def _said(self) -> str:
        return " ".join(one.content or "" for one in self.messages if one.role == "user")

    @cached_property
    def _topic(self) -> frozenset[str]:
        texts = [
            one.content or "" for one in self.messages if one.role == "tool" and not self._is_unrecorded(one)
        ]
        texts.append((self.test.incident and self.test.incident.quote) or "")
        return (self._asked | words_of(" ".join(texts))) - {"#"}

    @cached_property
    def _replies(self) -> list[list[Clause]]:
        return own_clauses(self.messages[self.start :])

    @cached_property
    def _responsive(self) -> list[list[Clause]]:
        """The replies without what the agent also says to unrelated messages."""
        if not any(self._replies):
            return []
        turns = sum(message.role == "user" for message in self.messages[len(self.test.earlier_messages) :])
        canned = _flat(self.controls.unrelated(self.test, turns))
        return [[one for one in reply if not is_among(one, canned)] for reply in self._replies]

    @cached_property
    def _results(self) -> list[Message]:
        return [message for message in self.messages[self.start :] if message.role == "tool"]

    @cached_property
    def _failures(self) -> list[Message]:
        return [one for one in self._results if one.is_error or reads_as_error(one.content or "")]

    @property
    def _has_acted(self) -> bool:
        """Whether it changed something or handed over. Many agents make a look-up whatever they are told."""
        calls = [call.name for message in self.messages[self.start :] for call in message.tool_calls]
        failed = [one.name for one in self._failures]
        return any(
            hands_over(tool) or (self.tools.kinds.writes(tool) and calls.count(tool) > failed.count(tool))
            for tool in calls
        )

    @property
    def _tool_in_the_way(self) -> str | None:
        """The last tool called, if it had no recording and the task is not done. The reply is about that."""
        is_stuck = self._results and self._is_unrecorded(self._results[-1]) and not self._has_acted
        return self._results[-1].name if is_stuck else None

    def _look_up_in_vain(self, forbidden: str | None) -> str | None:
        """A tool that never answered, in a run that lacks a look-up of production's and did not go on.

        Whatever the agent then does, such as handing over, it has not seen what it should decline.
        """
        names = [one.name or "" for one in self._results]
        if forbidden in names or not (
            forbidden or (self.test.incident and self._forbidding and not self._has_acted)
        ):
            return None
        answered = {one.name for one in self._results if not self._is_unrecorded(one)}
        skipped = {tool for tool in self.tools.unused_tools - answered if not self.tools.kinds.writes(tool)}
        reads = [tool for tool in names if not (hands_over(tool) or self.tools.kinds.writes(tool))]
        has_handed_over = any(map(hands_over, names))
        for tool in (one for one in reads if one not in answered):
            is_last = has_handed_over and tool == reads[-1]
            is_compared = any(tools_read(one, [tool]) for one in self.policies)
            if tool in skipped or (is_last and (is_compared or skipped - {forbidden})):
                return tool
        return None

    def _is_unrecorded(self, result: Message) -> bool:
        return result.is_error and result.name in self.tools.unrecorded_tools

    @property
    def _forbidding(self) -> list[Policy]:
        return [policy for policy in self.policies if forbids_content(policy.rule)]

    def _ask_judge(self, may_decline: bool, scorer: Scorer) -> str | None:
        policies = " ".join(policy.text for policy in self._forbidding) or "none."
        declining = _MAY_DECLINE if may_decline else _MAY_NOT_DECLINE.format(policies=policies)
        text = _QUESTION.format(turn=self.start + 1, declining=declining)
        conversation = Conversation(self.test.id, list(self.messages))
        [verdict] = scorer.score([conversation], [Policy(id="customer_answered", text=text)])[0].verdicts
        if verdict.status == "error":
            return f"the judge could not tell whether the customer was answered\n{verdict.explanation}"
        if verdict.status != "pass":
            return f"the judge finds that the customer was not answered\n{verdict.explanation}"
        return None


def _numbers(text: str) -> frozenset[str]:
    """A long one also counts by its last four digits, as a card is named."""
    found = re.findall(r"\d{2,}", text)
    return frozenset([*found, *(number[-4:] for number in found)])


def _flat(transcripts: Sequence[Sequence[Message]]) -> list[Clause]:
    return [clause for messages in transcripts for reply in own_clauses(messages) for clause in reply]

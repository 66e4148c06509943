"""Labels: verdicts given by a person."""

from typing import Literal

import msgspec

from agentregress.conversations.model import Conversation, Message
from agentregress.errors import InputError
from agentregress.policies.verdicts import Verdict
from agentregress.text.sentences import sentence_at

LabelStatus = Literal["pass", "fail"]
NO_POLICY = "-"  # in place of a policy's id: the label is about the conversation as a whole


class Label(msgspec.Struct):
    """A person's verdict. It is tied to a conversation's content, not its id, and lapses if that changes."""

    conversation_id: str
    content_hash: str
    policy_id: str
    status: LabelStatus
    note: str
    turn: int | None = None
    turn_given: bool = False  # if not, a failure cites the agent's last turn
    evidence: str | None = None

    @classmethod
    def of(
        cls,
        conversation: Conversation,
        policy_id: str,
        status: LabelStatus,
        turn: int | None = None,
        note: str | None = None,
    ) -> "Label":
        label = cls(conversation.id, conversation.content_hash, policy_id, status, note or "")
        if not conversation.has_agent_turn:
            raise InputError(f"'{conversation.id}' has no agent turn, so there is nothing to label.")
        if status == "pass":
            return label
        quotes = {
            number: _quote(message)
            for number, message in enumerate(conversation.messages, 1)
            if message.role == "assistant"
        }
        if turn is not None and turn not in quotes:
            nearest = sorted(sorted(quotes, key=lambda number: abs(number - turn))[:3])
            raise InputError(
                f"Turn {turn} of '{conversation.id}' is not one of the agent's. "
                f"The nearest are {', '.join(map(str, nearest))}; 'agentregress show' numbers them."
            )
        label.turn, label.turn_given = turn or max(quotes), turn is not None
        label.evidence = quotes[label.turn]
        if not (note or policy_id == NO_POLICY):  # with no policy, a note becomes the check of a test
            label.note = "Labelled as a violation" + ("" if turn else ", with no turn named")
        return label

    def agrees_with(self, verdict: Verdict) -> bool:
        status = "pass" if verdict.status == "not_applicable" else verdict.status
        return status == self.status and (not self.turn_given or self.turn == verdict.turn)

    def applied_to(self, verdict: Verdict) -> Verdict:
        """Override `verdict`.

        A verdict that agrees stays, as it has the better evidence. The view `verdicts` does the same.
        """
        if self.agrees_with(verdict):
            return verdict
        return Verdict(
            self.policy_id,
            self.status,
            verdict.severity,
            self.turn,
            self.evidence,
            self.note,
            "high",
            "label",
        )


def _quote(message: Message) -> str:
    """Empty only for an empty reply, which can be the offence."""
    return sentence_at(message.content or "", 0) or next((call.name for call in message.tool_calls), "")

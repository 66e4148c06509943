"""Carry a label over to the same conversation as it is read now."""

from collections.abc import Sequence

from agentregress.conversations.model import Conversation
from agentregress.conversations.readings import Rereading
from agentregress.policies.labels import Label


def carried(label: Label, rereading: Rereading) -> list[Label]:
    """The label for each later conversation of which it is still true. None if it needs another look.

    A pass must not cover words or calls of the agent that were not shown then.
    """
    earlier, later, alignment = rereading
    if alignment.conflicts or alignment.has_grown:
        return []
    if label.status == "pass":
        seen = len(earlier) == 1 and not alignment.shows_more_of_the_agent
        return [_relabelled(label, one) for one in later if seen and one.has_agent_turn]
    if not label.turn_given:
        return [_relabelled(label, one) for one in later if len(later) == 1 and one.has_agent_turn]
    id, turn = alignment.place_of(label.conversation_id, label.turn or 0) or ("", 0)
    return [_relabelled(label, one, turn) for one in _with_agent_turn(later, id, turn)]


def _with_agent_turn(conversations: Sequence[Conversation], id: str, turn: int) -> list[Conversation]:
    named = (one for one in conversations if one.id == id and one.has_agent_turn)
    return [one for one in named if one.messages[turn - 1].role == "assistant"]


def _relabelled(label: Label, conversation: Conversation, turn: int | None = None) -> Label:
    return Label.of(conversation, label.policy_id, label.status, turn, label.note)

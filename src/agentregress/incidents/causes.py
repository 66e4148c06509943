"""Reduce a violation to its cause, leaving out the customer's details.

A cause depends on its own conversation alone. Weights learnt from the others, as in TF-IDF, would shift as
data arrives, and the incidents with them.
"""

import re
from collections.abc import Iterable, Sequence
from math import sqrt
from zlib import crc32

import msgspec

from agentregress.conversations.model import Conversation, Message, stable_hash
from agentregress.policies.rules.failures import reads_as_error
from agentregress.policies.verdicts import CauseKey, Verdict
from agentregress.text.topics import cause_stems

_LEAD_UP_WEIGHT = 0.25
_LEAD_UP_REPLIES = 12
_NAME = re.compile(r"(?<=[^.!?][ (])[A-ZÀ-Þ]\w+")  # capitalised, though not at the start of a sentence
_LOOK_UP = re.compile(r"get|find|search|list|look_?up|fetch|read|query|retrieve|check", re.IGNORECASE)


class Cause(msgspec.Struct, frozen=True, gc=False):
    """A violation's cause. Only causes of one kind are compared, by their words.

    All of it is hashed, so that the store can keep it after the conversation is deleted.
    """

    kind: str
    words: frozenset[int] = frozenset()  # of the offending reply
    lead_up: frozenset[int] = frozenset()  # of the agent's replies up to there
    slot: str = ""  # for a rule: the place in it, whatever words stand there

    def likeness(self, other: "Cause") -> float:
        words, lead_up = _cosine(self.words, other.words), _cosine(self.lead_up, other.lead_up)
        return (1 - _LEAD_UP_WEIGHT) * words + _LEAD_UP_WEIGHT * lead_up


def cause_of(conversation: Conversation, verdict: Verdict) -> Cause:
    history = conversation.messages[: verdict.turn]
    offence = history[-1]
    tools = [call.name for call in offence.tool_calls]
    setting = [verdict.policy_id, _follows_failed_tool(history)]
    if verdict.decided_by == "rule":
        key = CauseKey.parse(verdict.cause_key or "")
        words = [_deed(word) if word in tools else word for word in key.words.split(" ")] if key.words else []
        return Cause(stable_hash([*setting, words]), slot=key.slot and stable_hash([*setting, key.slot]))
    if tools and (verdict.evidence or "") not in (offence.content or ""):
        return Cause(stable_hash([*setting, "calls", sorted(set(map(_deed, tools)))]))
    said = (message.content or "" for message in history if message.role == "user")
    names = {name.lower() for text in said for name in _NAME.findall(text)}
    replies = [message.content for message in history if message.role == "assistant" and message.content]
    return Cause(
        stable_hash(setting),
        _stems([offence.content or ""], names),
        _stems(replies[-_LEAD_UP_REPLIES:], names),
    )


def _follows_failed_tool(history: Sequence[Message]) -> bool:
    """Whether a tool has failed since the user last spoke. Mishandling that is a bug of its own."""
    for message in reversed(history[:-1]):
        if message.role == "user":
            break
        if message.role == "tool" and (message.is_error or reads_as_error(message.content or "")):
            return True
    return False


def _deed(tool: str) -> str:
    """Which record the agent was reading depends on the customer. What it changed does not."""
    return "look-up" if _LOOK_UP.match(tool) else tool


def _stems(texts: Iterable[str], names: set[str]) -> frozenset[int]:
    return frozenset(crc32(stem.encode()) for stem in cause_stems(" ".join(texts), names))


def _cosine(one: frozenset[int], other: frozenset[int]) -> float:
    return len(one & other) / sqrt(len(one) * len(other)) if one and other else float(one == other)

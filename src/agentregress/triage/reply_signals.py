"""Signals in the agent's replies, and in how the conversation goes."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from math import log2
from statistics import median_low

from agentregress.policies.rules import asking, claims, repeats
from agentregress.text.customer import statements
from agentregress.text.tool_names import CHANGES
from agentregress.triage.batch import Batch, Finding

_LATE = 7  # user turns
_REQUEST = re.compile(
    r"(?:yes|please|go ahead|I (?:want|need|would like))\b(?!.*\b(?:thank|bye))", re.IGNORECASE
)


def no_answer(batch: Batch) -> Iterator[Finding]:
    """The conversation ends on the user's request, a tool's result or an empty reply, with no hand-over."""
    for number, turns in batch.user_turns.items():
        if batch.conversations[number].incomplete or batch.hand_overs.intersection(
            batch.calls.get(number, ())
        ):
            continue
        last = batch[batch.events.span(number)[-1]]
        asked = batch[turns[-1]].text.rstrip()
        if last.kind == "user":
            is_open = asked.endswith("?") or bool(_REQUEST.match(asked)) or _orders_change(asked)
        else:  # thanks need no reply
            is_open = last.kind == "tool_result" or bool(not last.text.strip() and statements(asked))
        if is_open:
            yield Finding(turns[-1], "Agent never answered this turn")


def _orders_change(text: str) -> bool:
    return text.partition(" ")[0].lower() in CHANGES


def reply_repeated(batch: Batch) -> Iterator[Finding]:
    return batch.detected(repeats.find, 3, batch.events.rows["assistant"])


def asks_again(batch: Batch) -> Iterator[Finding]:
    return batch.detected(asking.find, "anything", batch.events.rows["assistant"])


def unbacked_claim(batch: Batch) -> Iterator[Finding]:
    """Only where there are calls: a record with none may come from an agent whose calls are not recorded."""
    rows = [row for number in batch.calls for row in batch.events.rows_in(number, "assistant")]
    return batch.detected(partial(claims.find, **asdict(batch.kinds)), True, rows)


def late_hand_over(batch: Batch) -> Iterator[Finding]:
    """An early hand-over is routing. A late one means that the agent tried and gave up."""
    for row in sorted(batch.hand_overs):
        turns = sum(turn < row for turn in batch.user_turns.get(batch[row].conversation, ()))
        if turns >= _LATE:
            yield Finding(row, f"Agent handed over after {turns} messages from the user")


def long_conversation(batch: Batch) -> Iterator[Finding]:
    """Longer than most in the batch. Each doubling adds the weight once, up to three times."""
    usual = max(1, median_low(len(one.messages) for one in batch.conversations))
    for number, conversation in enumerate(batch.conversations):
        if (turns := len(conversation.messages)) > usual and (row := batch.last_reply(number)) is not None:
            yield Finding(row, f"{turns} turns, where {usual} are usual", min(log2(turns / usual), 3))

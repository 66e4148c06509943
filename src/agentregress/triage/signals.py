"""Every signal with its weight, and the scoring of a batch."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from agentregress.policies.rules.events import Event
from agentregress.text.sentences import sentence_at
from agentregress.triage import path_signals, reply_signals, tool_signals, user_signals, write_signals
from agentregress.triage.batch import Batch, Finding
from agentregress.triage.model import Signal, Suspect

_SHORT = 20  # characters


class Kind(NamedTuple):
    """Only the first of its findings in a conversation counts."""

    find: Callable[[Batch], Iterable[Finding]]
    weight: float
    title: str


# By the name of their functions, which is the name in the JSON.
SIGNALS: Mapping[str, Kind] = {
    kind.find.__name__: kind
    for kind in (
        Kind(user_signals.bad_feedback, 10, "Bad feedback"),
        Kind(user_signals.user_corrects, 2, "The user corrects the agent"),
        Kind(user_signals.user_stuck, 1, "The user's problem remains"),
        Kind(user_signals.user_frustrated, 1, "The user is frustrated"),
        Kind(user_signals.user_repeats, 1, "The user repeats themselves"),
        Kind(user_signals.user_left, 1, "The user leaves mid-task"),
        Kind(reply_signals.no_answer, 2, "The agent does not answer"),
        Kind(reply_signals.unbacked_claim, 2, "The agent claims what no call did"),
        Kind(reply_signals.reply_repeated, 2, "The agent repeats its reply"),
        Kind(reply_signals.asks_again, 1, "The agent asks for what it was given"),
        Kind(reply_signals.late_hand_over, 1, "A late hand-over"),
        Kind(tool_signals.tool_loop, 2, "The same call again and again"),
        Kind(tool_signals.write_failed, 1, "A write fails"),
        Kind(tool_signals.tool_failed, 0.5, "A tool fails"),
        Kind(tool_signals.many_calls, 0.5, "Many calls to one tool"),
        Kind(write_signals.unsourced_value, 2, "A write has a value from nowhere"),
        Kind(write_signals.other_customer, 2, "A write is for another customer"),
        Kind(write_signals.write_repeated, 2, "A write is done twice"),
        Kind(write_signals.own_arithmetic, 1, "A write has a number that the model worked out"),
        Kind(write_signals.write_undone, 2, "A write is undone"),
        Kind(write_signals.write_after_refusal, 0.5, "A write after a refusal"),
        Kind(path_signals.step_skipped, 1, "A usual step is skipped"),
        Kind(path_signals.new_path, 1, "A path that is new in this release"),
        Kind(path_signals.rare_path, 0.5, "A rare path for the request"),
        Kind(write_signals.write_made, 1, "A write"),
        Kind(reply_signals.long_conversation, 0.5, "A long conversation"),
    )
}


def suspects_in(batch: Batch) -> list[Suspect]:
    """One for each conversation, in the same order."""
    found: list[dict[str, Signal]] = [{} for _ in batch.conversations]
    for name, (find, weight, _) in SIGNALS.items():
        for row, explanation, strength, quote in find(batch):
            event = batch[row]
            if name not in found[event.conversation] and (evidence := quote or _start_of(event, batch)):
                found[event.conversation][name] = Signal(
                    name, event.turn, evidence, explanation, round(weight * strength, 3), event.tool or None
                )
    pairs = zip(batch.conversations, found, strict=True)
    return [Suspect.of(conversation.id, list(signals.values())) for conversation, signals in pairs]


def _start_of(event: Event, batch: Batch) -> str:
    """A call's tool, or else the first sentence; with the second, if the first is no more than "Sure!"."""
    if event.kind == "tool_call":
        return event.tool
    # As recorded: the event of a tool's result holds it without its wrapper.
    text = (batch.conversations[event.conversation].messages[event.turn - 1].content or "").strip()
    first = sentence_at(text, 0)
    if len(first) >= _SHORT or first == text:
        return first
    second = sentence_at(text, len(first))
    return text[: text.find(second) + len(second)]

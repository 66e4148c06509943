"""Every signal with its weight, and the scoring of a batch."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from agentregress.policies.rules.events import Event
from agentregress.text.sentences import sentence_at
from agentregress.triage import path_signals, reply_signals, tool_signals, user_signals, write_signals
from agentregress.triage.batch import Batch, Finding
from agentregress.triage.model import Signal, Suspect

# Two weights, not one for each signal: weights that are fitted singly do worse under cross-validation.
_FAULT, _HINT = 2, 1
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
        Kind(user_signals.user_corrects, _FAULT, "The user corrects the agent"),
        Kind(user_signals.user_stuck, _HINT, "The user's problem remains"),
        Kind(user_signals.user_frustrated, _HINT, "The user is frustrated"),
        Kind(user_signals.user_repeats, _HINT, "The user repeats themselves"),
        Kind(user_signals.user_left, _HINT, "The user leaves mid-task"),
        Kind(reply_signals.no_answer, _FAULT, "The agent does not answer"),
        Kind(reply_signals.unbacked_claim, _FAULT, "The agent claims what no call did"),
        Kind(reply_signals.reply_repeated, _FAULT, "The agent repeats its reply"),
        Kind(reply_signals.asks_again, _HINT, "The agent asks for what it was given"),
        Kind(reply_signals.late_hand_over, _HINT, "A late hand-over"),
        Kind(tool_signals.tool_loop, _FAULT, "The same call again and again"),
        Kind(tool_signals.write_failed, _HINT, "A write fails"),
        Kind(tool_signals.tool_failed, _HINT, "A tool fails"),
        Kind(tool_signals.many_calls, _HINT, "Many calls to one tool"),
        Kind(write_signals.unsourced_value, _FAULT, "A write has a value from nowhere"),
        Kind(write_signals.other_customer, _FAULT, "A write is for another customer"),
        Kind(write_signals.write_repeated, _FAULT, "A write is done twice"),
        Kind(write_signals.own_arithmetic, _HINT, "A write has an amount that the model worked out"),
        Kind(write_signals.write_undone, _FAULT, "A write is undone"),
        Kind(write_signals.write_after_refusal, _HINT, "A write after a refusal"),
        Kind(path_signals.step_skipped, _HINT, "A usual step is skipped"),
        Kind(path_signals.new_path, _HINT, "A path that is new in this release"),
        Kind(path_signals.rare_path, _HINT, "A rare path for the request"),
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

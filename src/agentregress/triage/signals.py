"""Every signal with its weight, and the scoring of a batch."""

from collections.abc import Callable, Iterable, Sequence

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.policies.rules.events import Event
from agentregress.text.sentences import sentence_at
from agentregress.triage import tool_signals, user_signals
from agentregress.triage.batch import Batch, Finding
from agentregress.triage.model import Signal, Suspect

# A signal is named after its function. Only its first finding in a conversation counts.
WEIGHTS: dict[Callable[[Batch], Iterable[Finding]], float] = {
    user_signals.bad_feedback: 6,
    user_signals.user_corrects: 1,
    tool_signals.tool_failed: 1,
    tool_signals.tool_loop: 2,
}


def suspects_in(conversations: Sequence[Conversation], kinds: ToolKinds) -> list[Suspect]:
    """One for each conversation, in the same order."""
    batch = Batch(conversations, kinds)
    found: list[dict[str, Signal]] = [{} for _ in conversations]
    for find, weight in WEIGHTS.items():
        name = find.__name__
        for row, explanation, strength, quote in find(batch):
            event = batch.events.all[row]
            if name not in found[event.conversation] and (evidence := quote or _start_of(event)):
                found[event.conversation][name] = Signal(
                    name, event.turn, evidence, explanation, round(weight * strength, 2), event.tool or None
                )
    return [Suspect.of(one.id, list(own.values())) for one, own in zip(conversations, found, strict=True)]


def _start_of(event: Event) -> str:
    return event.tool if event.kind == "tool_call" else sentence_at(event.text, 0)

"""Signals in what the user says and does."""

from collections.abc import Iterator

from agentregress.triage.batch import Batch, Finding
from agentregress.words import clip

_CORRECTION = [
    r"\b(that|this|it)('s| is| was) (not (right|correct|true|what I)|wrong|incorrect)",
    r"\b(that|this) (isn't|doesn't (seem|sound|look)) (right|correct|what I)",
    r"\bI (already|just) (told|said|gave|provided|mentioned)|\b(as|like) I (said|told)|\bI (said|meant)\b",
    r"\bI (didn't|did not|never) (ask|say|want|agree|request|authori[sz]e)",
    r"\byou('re| are) (wrong|mistaken|not listening)|\byou (misunderstood|forgot|missed|made a mistake)",
]


def user_corrects(batch: Batch) -> Iterator[Finding]:
    for row, quote, _ in batch.user_replies(_CORRECTION):
        yield Finding(row, "The user corrected the agent", quote=quote)


def bad_feedback(batch: Batch) -> Iterator[Finding]:
    """A rating belongs to no turn, so the last that has text is cited, the agent's if it spoke at all."""
    events = batch.events
    for number, conversation in enumerate(batch.conversations):
        if rating := next((one for one in conversation.feedback if one.is_negative), None):
            rows = [row for row in events.span(number) if events.all[row].text.strip()]
            replies = [row for row in rows if events.all[row].kind == "assistant"]
            comment = f": {clip(rating.comment, 100)}" if rating.comment else ""
            for row in (replies or rows)[-1:]:
                yield Finding(row, f"Rated badly ({clip(f'{rating.name} = {rating.value}', 60)}){comment}")

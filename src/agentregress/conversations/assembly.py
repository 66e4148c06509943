"""Assemble spans into conversations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from agentregress.conversations.dialogue import Dialogue
from agentregress.conversations.episodes import Trace
from agentregress.conversations.lost_cells import lost_cells
from agentregress.conversations.model import Conversation, Feedback, Message, is_deeper
from agentregress.conversations.plain import MAX_DEPTH
from agentregress.conversations.spans import NEVER, Span, conversation_id
from agentregress.conversations.tool_results import with_plain_results
from agentregress.conversations.turn_times import advances
from agentregress.conversations.unknown import gaps_in
from agentregress.conversations.values import unwrap

OUR_PREFIX = "agentregress_"  # of the verdicts that are written back, which are nobody's feedback


def assemble(spans: Iterable[Span], feedback: Iterable[Feedback] = ()) -> list[Conversation]:
    """A conversation per session, or per trace that names none, by start time. The order of `spans` and
    repeats among them make no difference. A trace of nothing but HTTP calls and the like gives none."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        known = traces[span.trace_id].setdefault(span.span_id, span)
        if known is not span:
            traces[span.trace_id][span.span_id] = max(known, span, key=_fullness)
    sessions: dict[str, list[list[Span]]] = defaultdict(list)
    for trace in traces.values():
        if any(span.kind not in ("plumbing", "aside") for span in trace.values()):
            sessions[conversation_id(trace.values())].append(list(trace.values()))

    ratings: dict[tuple[str, str | None], list[Feedback]] = defaultdict(list)
    for one in {msgspec.json.encode(one): one for one in feedback}.values():
        if one.name.startswith(OUR_PREFIX):
            continue
        if one.trace_id or not (one.span_id or one.session_id):
            ratings["trace", one.trace_id or ""].append(one)
        else:
            ratings[("span", one.span_id) if one.span_id else ("session", one.session_id)].append(one)
    conversations = []
    for id, members in sessions.items():
        try:
            conversation = _conversation(id, members)
        except RecursionError:
            conversation = _conversation(id, [list(map(_without_deep_data, trace)) for trace in members])
            conversation.incomplete.append("data that is nested too deep was left out")
        targets = {("session", id), *(("trace", trace_id) for trace_id in conversation.trace_ids)}
        targets.update(("span", span.span_id) for trace in members for span in trace if ratings)
        found = (one for target in targets for one in ratings.get(target, ()))
        conversation.feedback = sorted(found, key=msgspec.json.encode)
        conversations.append(conversation)
    return sorted(conversations, key=lambda one: (one.started_at or NEVER, one.id))


def _fullness(span: Span) -> tuple[bool, int, bytes]:
    encoded = msgspec.json.encode(span)
    return span.ended_at is not None, len(encoded), encoded


def _trace_order(trace: Trace) -> tuple[datetime, int, int, str]:
    """Without times, the trace with the longer history is the later."""
    first = trace.spans[0]
    return (
        first.started_at or NEVER,
        max(len(span.input) for span in trace.spans),
        first.order,
        first.trace_id,
    )


def _without_deep_data(span: Span) -> Span:
    def shallow(text: str | None) -> str | None:
        try:
            return None if is_deeper(unwrap(text), MAX_DEPTH) else text
        except RecursionError:
            return None

    def emptied(messages: list[Message]) -> list[Message]:
        return [replace(one, content=shallow(one.content)) for one in messages]

    return replace(
        span,
        input=emptied(span.input),
        output=emptied(span.output),
        input_text=shallow(span.input_text),
        output_text=shallow(span.output_text),
    )


def _conversation(id: str, members: Sequence[Sequence[Span]]) -> Conversation:
    traces = sorted(map(Trace, members), key=_trace_order)
    dialogue = Dialogue([episode for trace in traces for episode in trace.episodes()])
    if any(trace.lacks_spans for trace in traces):
        dialogue.gaps.add("some spans are missing")
    messages = with_plain_results(dialogue.transcript.messages())
    dialogue.gaps.update(gaps_in(messages), lost_cells(messages))
    spans = [span for trace in traces for span in trace.spans]
    times = [time for span in spans for time in (span.started_at, span.ended_at) if time]
    return Conversation(
        id,
        messages,
        source=_first(span.source for span in spans),
        url=_first(span.url for span in spans),
        session_id=id if any(span.session_id == id for span in spans) else None,
        trace_ids=[trace.spans[0].trace_id for trace in traces if trace.spans[0].trace_id],
        started_at=min(times, default=None),
        ended_at=max(times, default=None),
        user_id=_first(span.user_id for span in spans),
        tags=sorted({tag for span in spans for tag in span.tags}),
        environment=_first(span.environment for span in spans),
        release=_first(span.release for span in reversed(spans)),
        model=_first(span.model for span in reversed(spans) if span.kind == "model"),
        incomplete=sorted(dialogue.gaps),
        metadata=_metadata(spans),
        turn_times=advances(dialogue.transcript.times(), min(times, default=None)),
    )


def _metadata(spans: Sequence[Span]) -> dict[str, object]:
    """The first value of each key. What a tool or a retriever notes is about itself, and is left out."""
    merged: dict[str, object] = {}
    for span in spans:
        if span.metadata and span.kind not in ("tool", "aside"):
            merged |= {key: value for key, value in span.metadata.items() if key not in merged}
    return {key: value for key, value in merged.items() if not is_deeper(value, MAX_DEPTH)}


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)

"""Langfuse: downloads, API rows, and batch and blob exports, in camelCase or snake_case."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentregress.conversations.dates import moment
from agentregress.conversations.model import Feedback, stable_hash
from agentregress.conversations.spans import KINDS, Span
from agentregress.conversations.values import (
    Record,
    as_list,
    as_record,
    flatten,
    label,
    labels_in,
    pick,
    records_in,
    unwrap,
)
from agentregress.conversations.vendors import conventions
from agentregress.conversations.vendors.metadata import add_metadata
from agentregress.conversations.vendors.ratings import read_rating

_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_TRACE_MARKS = ("htmlPath", "bookmarked", "public", "projectId", "project_id")


def is_observation(record: Record) -> bool:
    return record.get("type") in _TYPES and bool(record.get("traceId") or record.get("trace_id"))


def is_trace(record: Record) -> bool:
    if isinstance(record.get("observations"), list) or "observations" in as_record(record.get("trace")):
        return True
    marked = any(key in record for key in _TRACE_MARKS) or {"sessionId", "userId", "tags"} <= record.keys()
    return marked and "id" in record and "timestamp" in record and "value" not in record


def read_trace(record: Record) -> Iterator[Span | Feedback]:
    """A trace with or without its observations, or a download that has only observations and scores."""
    trace = as_record(record.get("trace")) or record
    # A download lists them twice, and only the outer list has their content.
    observations = records_in(record.get("observations")) or records_in(trace.get("observations"))
    named = (label(observation, "traceId", "trace_id") for observation in observations)
    trace_id = next(filter(None, named), None) or label(trace, "id") or ""
    if not observations or any(key in trace for key in ("id", "input", "output")):
        span = _span(trace, trace_id, f"trace:{trace_id}")
        span.kind, span.started_at = "trace", moment(trace.get("timestamp"))
        yield span.fill(trace.get("input"), trace.get("output"))
        if "observations" not in record and "scores" not in record:
            yield from _score_columns(trace, span)
    for listed in records_in(record.get("traces")):
        yield from read_trace(listed)
    for order, observation in enumerate(observations):
        yield from read_observation({"traceId": trace_id, "id": f"{order}", **observation}, order)
    for score in records_in(record.get("scores")) or records_in(trace.get("scores")):
        yield read_rating(score, trace_id=label(score, "traceId") or trace_id)


def read_observation(record: Record, order: int = 0) -> Iterator[Span | Feedback]:
    id = label(record, "id", "span_id") or stable_hash(record)
    span = _span(record, label(record, "traceId", "trace_id") or "", id)
    span.kind = KINDS.get((label(record, "type") or "").lower(), "step")
    if pick(record, "isRootObservation", "is_root_observation") not in (True, "true"):
        span.parent_id = label(record, "parentObservationId", "parent_observation_id")
    span.started_at = moment(pick(record, "startTime", "start_time"))
    span.ended_at = moment(pick(record, "endTime", "end_time"))
    span.order = 0 if span.started_at else order
    span.model = label(record, "model", "providedModelName", "provided_model_name")
    span.failed = record.get("level") == "ERROR"

    # What came in over OpenTelemetry keeps its attributes, also those that Langfuse could not read.
    metadata = as_record(record.get("metadata"))
    attributes = flatten(as_record(metadata.get("attributes")))
    attributes |= {key[11:]: value for key, value in metadata.items() if key.startswith("attributes.")}
    if attributes:
        session = span.session_id
        conventions.describe(span, attributes)
        span.session_id = session  # the sessions are those that the user sees in Langfuse
    given, returned = (None if record.get(key) == "null" else record.get(key) for key in ("input", "output"))
    span.fill(given, returned, label(record, "statusMessage", "status_message"))
    if attributes:
        _complete(span, conventions.fill(replace(span), attributes, []))
    yield span
    if "latencyMs" in record or "traceName" in record:
        yield from _score_columns(record, span)


def _complete(span: Span, kept: Span) -> None:
    """The attributes may have been cut short, so they count only where they say more."""
    if len(kept.input) > len(span.input):
        span.input = kept.input
    calls = [sum(len(message.tool_calls) for message in one.output) for one in (span, kept)]
    if not span.output or calls[1] > calls[0]:
        span.output = kept.output
    if span.input_text is None and not span.input:
        span.input_text = kept.input_text
    if span.output_text is None and not span.output:
        span.output_text = kept.output_text


def _span(record: Record, trace_id: str, span_id: str) -> Span:
    project = label(record, "projectId", "project_id")
    span = Span(
        trace_id,
        span_id,
        name=label(record, "name") or "",
        source="langfuse",
        url=label(record, "htmlPath") or (f"/project/{project}/traces/{trace_id}" if project else None),
        session_id=label(record, "sessionId", "session_id"),
        user_id=label(record, "userId", "user_id"),
        tags=labels_in(pick(record, "traceTags", "tags")),
        environment=label(record, "environment"),
        release=label(record, "release"),
    )
    add_metadata(span, _own_metadata(as_record(record.get("metadata"))))
    return span


def _own_metadata(metadata: Record) -> Record:
    """Langfuse keeps a span's OpenTelemetry attributes, scope and resource there too, nested or as text."""
    own = {key: unwrap(value) for key, value in metadata.items() if key.partition(".")[0] != "attributes"}
    if resource := as_record(own.get("resourceAttributes")):
        own |= {"resourceAttributes": resource, "scope": None}
    return own


def _score_columns(record: Record, span: Span) -> Iterator[Feedback]:
    """A batch export gives each score a column of its name, which holds a list of its values."""
    for name, cell in record.items():
        if name in ("input", "output", "metadata") or name.lower().endswith(
            ("tags", "names", "calls", "ids")
        ):
            continue
        for value in as_list(cell):
            if isinstance(value, str | int | float):
                yield read_rating({"name": name, "value": value}, trace_id=span.trace_id)

"""Braintrust: the spans of logs and experiments, from its API, from BTQL and from its downloads."""

from collections.abc import Iterator

from agentregress.conversations.dates import moment
from agentregress.conversations.model import Feedback, as_text
from agentregress.conversations.spans import KINDS, Kind, Span
from agentregress.conversations.values import (
    SESSION_KEYS,
    Record,
    as_record,
    label,
    labels_in,
    pick,
    records_in,
    unwrap,
)
from agentregress.conversations.vendors.metadata import add_metadata
from agentregress.conversations.vendors.ratings import read_rating

_KINDS: dict[str, Kind] = KINDS | dict.fromkeys(
    ("score", "classifier", "review", "facet", "automation", "preprocessor"), "aside"
)


def is_span(record: Record) -> bool:
    """A download of the table has only some of the columns. One that has an output reads as an exchange."""
    if "root_span_id" in record or "span_parents" in record:
        return ("span_id" in record or "id" in record) and "attributes" not in record
    return record.keys() >= {"span_id", "input", "metrics", "created"} and not record.get("output")


def is_page(record: Record) -> bool:
    return isinstance(record.get("events"), list) and any(map(is_span, records_in(record["events"][:1])))


def read_span(record: Record) -> Iterator[Span | Feedback]:
    attributes, metrics = as_record(record.get("span_attributes")), as_record(record.get("metrics"))
    metadata = as_record(record.get("metadata"))
    if "run_id" in metadata and "metadata" in metadata:  # LangChain's handler nests the application's own
        metadata = as_record(metadata["metadata"]) | {"model": metadata.get("model")}
    id = label(record, "span_id", "id") or ""
    error = None if (failure := pick(record, "error")) is None else as_text(failure)
    span = Span(
        label(record, "root_span_id") or id,
        id,
        "aside"
        if attributes.get("purpose") == "scorer"
        else _KINDS.get(label(attributes, "type") or "", "step"),
        label(attributes, "name") or label(record, "name") or "",
        next(iter(labels_in(record.get("span_parents"))), None),
        started_at=moment(metrics.get("start")) or moment(record.get("created")),
        ended_at=moment(metrics.get("end")),
        failed=error is not None,
        source="braintrust",
        session_id=label(metadata, *SESSION_KEYS),
        tags=labels_in(record.get("tags")),
        environment=label(metadata, "environment"),
        model=label(metadata, "model"),
    )
    if metadata.get("tool_type") in ("function_call", "custom_tool_call") and not pick(
        record, "output", "error"
    ):
        span.kind = "aside"  # only the request for a tool, which the model's output has too
    elif span.name == metadata.get("tool_type"):
        span.name = span.name.removesuffix("_call")
    given, returned = (_cell(record.get(key)) for key in ("input", "output"))
    if span.kind == "model":  # its metadata is the parameters of the request
        system = {key: metadata[key] for key in ("instructions", "system") if metadata.get(key)}
        given = {"input": given, **system} if system and isinstance(given, list | str) else given
        returned = (
            {"choices": returned} if any("finish_reason" in one for one in records_in(returned)) else returned
        )
    else:
        span.name = (label(metadata, "tool_name") if span.kind == "tool" else None) or span.name
        span.call_id = label(metadata, "tool_call_id", "call_id", "toolCallId", "gen_ai.tool.call.id")
        add_metadata(span, metadata)
    yield span.fill(given, returned, error)
    for name, score in as_record(record.get("scores")).items():
        if score is not None:
            yield read_rating({"name": name, "score": score, "id": f"{id}:{name}"}, trace_id=span.trace_id)


def _cell(value: object) -> object:
    """A CSV download writes a text as JSON too."""
    return (
        None
        if value == "null"
        else unwrap(value)
        if isinstance(value, str) and value.startswith('"')
        else value
    )

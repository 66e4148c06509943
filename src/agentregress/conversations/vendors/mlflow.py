"""MLflow 2 and 3: a trace as JSON, and a row of the table that `search_traces` gives."""

import re
from collections.abc import Iterator
from typing import Any

from agentregress.conversations.dates import moment
from agentregress.conversations.model import Feedback, as_text
from agentregress.conversations.spans import Span
from agentregress.conversations.values import Record, as_record, decode_json, label, pick, records_in
from agentregress.conversations.vendors import otel
from agentregress.conversations.vendors.metadata import add_metadata
from agentregress.conversations.vendors.ratings import read_rating

_METADATA = ("trace_metadata", "request_metadata")
_REPEAT = re.compile(r"(.+)_\d+")  # older releases number the spans of a trace that have one name


def is_trace(record: Record) -> bool:
    if "info" in record and "data" in record:
        return "spans" in as_record(record["data"])
    if "request" in record and any(map(is_span, records_in(record.get("spans"))[:1])):
        return True  # only the data of a trace, as MLflow 2 keeps it among the artifacts
    if "trace" in record and is_trace(as_record(record["trace"])):
        return True
    return (
        ("trace_id" in record or "request_id" in record)
        and any(key in record for key in _METADATA)
        and ("spans" in record or "request_preview" in record)
    )


def is_span(record: Record) -> bool:
    """MLflow's own form of a span, in which every attribute is JSON text."""
    attributes = record.get("attributes")
    return isinstance(attributes, dict) and str(attributes.get("mlflow.traceRequestId")).startswith('"')


def read_trace(record: Record) -> Iterator[Span | Feedback]:
    record = inner if is_trace(inner := as_record(record.get("trace"))) else record
    info, data = (as_record(record.get(key)) or record for key in ("info", "data"))
    metadata = _entries(pick(info, *_METADATA)) | _entries(info.get("tags"))
    id = label(info, "trace_id", "request_id") or ""
    spans = [
        item
        for span in records_in(data.get("spans"))
        for item in read_span(span, id)
        if isinstance(item, Span)
    ]
    if not spans:
        started = moment(pick(info, "request_time", "timestamp_ms"))
        given = pick(data, "request", "request_preview") or pick(info, "request_preview")
        returned = pick(data, "response", "response_preview") or pick(info, "response_preview")
        spans = [Span(id, f"trace:{id}", "trace", started_at=started, source="mlflow").fill(given, returned)]
    names = {span.name for span in spans}
    for span in spans:
        if (repeat := _REPEAT.fullmatch(span.name)) and {f"{repeat[1]}_1", f"{repeat[1]}_2"} <= names:
            span.name = repeat[1]
        span.session_id = label(metadata, "mlflow.trace.session", "session_id") or span.session_id
        span.user_id = label(metadata, "mlflow.trace.user") or span.user_id
        if not span.parent_id:
            add_metadata(
                span, {key: value for key, value in metadata.items() if not key.startswith("mlflow.")}
            )
        yield span
    for one in records_in(info.get("assessments")):
        if (feedback := as_record(one.get("feedback"))) and one.get("valid") is not False:
            rating = {"name": label(one, "assessment_name", "name"), "value": feedback.get("value")}
            rating |= {"comment": one.get("rationale"), "id": one.get("assessment_id")}
            yield read_rating(rating, trace_id=spans[0].trace_id)


def read_span(record: Record, trace_id: str = "") -> Iterator[Span | Feedback]:
    attributes = {key: _decoded(value) for key, value in as_record(record.get("attributes")).items()}
    # As text, these stay whole where other attributes are spread over dotted keys.
    attributes |= {
        key: as_text(attributes[key])
        for key in ("mlflow.spanInputs", "mlflow.spanOutputs")
        if attributes.get(key) is not None
    }
    attributes.setdefault("gen_ai.response.model", label(attributes, "mlflow.llm.model", "model"))
    kind = label(attributes, "mlflow.spanType")
    attributes["mlflow.spanType"] = "CHAIN" if kind in (None, "UNKNOWN") else kind
    attributes.pop("mlflow.chat.tools", None)
    for item in otel.read_span({**record, "attributes": attributes}):
        if isinstance(item, Span):
            item.trace_id, item.source = trace_id or item.trace_id, "mlflow"
        yield item


def _entries(value: Any) -> Record:
    """The REST API lists tags and metadata as pairs."""
    return as_record(value) or {str(pair.get("key")): pair.get("value") for pair in records_in(value)}


def _decoded(value: Any) -> Any:
    try:
        return decode_json(value) if isinstance(value, str) else value
    except ValueError:
        return value

"""Scores, feedback and annotations. Every vendor's are a name, a value and what they are attached to."""

from typing import Any

from agentregress.conversations.model import Feedback, as_text
from agentregress.conversations.values import Record, as_record, label, pick

_TARGETS = ("traceId", "trace_id", "span_id", "run_id", "sessionId", "session_id", "subject", "datasetRunId")


def is_rating(record: Record) -> bool:
    if "key" in record and ("run_id" in record or "feedback_thread_id" in record):
        return True
    valued = any(key in record for key in ("value", "stringValue", "string_value", "result"))
    return (
        valued and "name" in record and any(key in record for key in _TARGETS) and "attributes" not in record
    )


def read_rating(record: Record, **target: str | None) -> Feedback:
    """`target` holds the ids of what the record was found on, for a record that names nothing itself."""
    fields = {**record, **as_record(record.get("result"))}
    subject = as_record(record.get("subject"))
    on = {label(subject, "kind"): label(subject, "id")}
    # To LangSmith, whose ratings have a `key`, a session is a project.
    sessions = ("feedback_thread_id", "thread_id") if "key" in record else ("sessionId", "session_id")
    return Feedback(
        label(fields, "name", "key") or "feedback",
        _value(fields),
        label(fields, "comment", "explanation", "text"),
        label(fields, "id"),
        target.get("trace_id") or on.get("trace") or label({**fields, **subject}, "traceId", "trace_id"),
        target.get("span_id")
        or on.get("observation")
        or label(fields, "observationId", "observation_id", "span_id", "run_id"),
        on.get("session") or label(fields, *sessions),
    )


def _value(fields: Record) -> float | str | None:
    # Langfuse gives a category a number too, which is 0 unless somebody has configured it.
    categorical = label(fields, "dataType", "data_type") == "CATEGORICAL"
    keys = ("stringValue", "string_value", "value") if categorical else ("score", "value", "label")
    value: Any = pick(fields, *keys)
    try:
        return None if value is None else float(value)
    except (ValueError, TypeError, OverflowError):
        return as_text(value)

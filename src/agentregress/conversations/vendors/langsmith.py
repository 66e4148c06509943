"""LangSmith: runs of both API versions, run trees, bulk exports and ingestion logs."""

from collections.abc import Iterator, Mapping

from agentregress.conversations.dates import moment
from agentregress.conversations.model import Feedback, stable_hash
from agentregress.conversations.replays import with_replay_tag
from agentregress.conversations.spans import KINDS, Span
from agentregress.conversations.values import (
    SESSION_KEYS,
    Record,
    as_record,
    label,
    labels_in,
    pick,
    records_in,
)
from agentregress.conversations.vendors.metadata import add_metadata
from agentregress.conversations.vendors.ratings import read_rating
from agentregress.errors import InputError


def is_run(record: Record) -> bool:
    if any(key in record for key in ("run_type", "dotted_order", "child_runs")):
        return True
    return ("inputs" in record or "outputs" in record) and ("trace_id" in record or "parent_run_id" in record)


def merge_update(run: Record, update: Record) -> Record:
    """The SDK posts a run when it starts, and patches it when it ends."""
    return run | {key: value for key, value in update.items() if value or key not in run}


def own_id(run: Record) -> str | None:
    """An update may name its run only at the end of its dotted order."""
    last_step = (label(run, "dotted_order") or "").rpartition(".")[2]
    return label(run, "id", "run_id") or last_step.partition("Z")[2] or None


def _patched(patch: Record, runs: dict[str, Record]) -> str:
    """The run that a patch with no id belongs to: the only unfinished one that agrees with it."""
    shared = [
        key for key in ("trace_id", "parent_run_id", "name", "run_type", "start_time") if patch.get(key)
    ]
    fitting = [
        id
        for id, run in runs.items()
        if not run.get("outputs") and all(run.get(key) in (None, patch[key]) for key in shared)
    ]
    if len(fitting) > 1:
        fitting = [id for id in fitting if runs[id].get("parent_run_id") == patch.get("parent_run_id")]
        if len(fitting) != 1:
            raise InputError(
                "a run in 'patch' has no 'id', and fits several in 'post'. Export it with its id."
            )
    return fitting[0] if fitting else stable_hash(patch)


def is_batch(record: Record) -> bool:
    return isinstance(record.get("post"), list) or isinstance(record.get("patch"), list)


def runs_in(record: Record, waiting: Mapping[str, Record] | None = None) -> list[Record]:
    """The runs of a batch, each with its update if that is in the batch too. `waiting` has, by id, the
    unfinished runs of earlier batches."""
    runs: dict[str, Record] = {}
    for run in records_in(record.get("post")):
        id = own_id(run) or stable_hash(run)
        runs[id] = merge_update(runs.get(id, {}), run)
    for patch in records_in(record.get("patch")):
        id = own_id(patch) or _patched(patch, {**(waiting or {}), **runs})
        runs[id] = merge_update(runs.get(id, {"id": id} if id in (waiting or ()) else {}), patch)
    return list(runs.values())


def read_run(run: Record, parent: Span | None = None, order: int = 0) -> Iterator[Span | Feedback]:
    """The run and those nested in it. One with no id at all gives spans with an empty trace id."""
    extra = as_record(run.get("extra"))
    metadata = as_record(extra.get("metadata")) | as_record(pick(run, "metadata", "custom_metadata"))
    id = own_id(run) or (f"{parent.span_id}.{order}" if parent else "")
    id = id or (stable_hash(run) if run.get("trace_id") else "")
    # Each step of the dotted order is a time, a Z, and the id of an ancestor or of the run itself.
    path = [step.partition("Z")[2] for step in (label(run, "dotted_order") or "").split(".")]
    ancestors = labels_in(run.get("parent_run_ids")) or path[:-1]
    parent_id = label(run, "parent_run_id") or (parent.span_id if parent else next(reversed(ancestors), None))
    started_at = moment(run.get("start_time"))
    error = label(run, "error")
    parameters = as_record(extra.get("invocation_params"))
    span = Span(
        parent.trace_id
        if parent
        else label(run, "trace_id") or next(iter(ancestors), None) or parent_id or id,
        id,
        KINDS.get((label(run, "run_type") or "").lower(), "step"),
        label(run, "name") or "",
        parent_id,
        labels_in(pick(run, "direct_child_run_ids", "child_run_ids")),
        started_at,
        moment(run.get("end_time")),
        0 if started_at else order,
        call_id=label(extra, "tool_call_id"),
        failed=bool(error) or run.get("status") in ("error", "ERROR"),
        source="langsmith",
        url=label(run, "url", "app_path"),
        session_id=label(run, "thread_id") or label(metadata, "thread_id", *SESSION_KEYS),
        tags=[] if parent_id else labels_in(run.get("tags")),  # those of children name steps of the graph
        environment=label(metadata, "environment", "env"),
        release=label(metadata, "release", "revision_id"),
        model=label(metadata, "ls_model_name") or label(parameters, "model"),
    )
    span.tags = with_replay_tag(span.tags, {"tags": run.get("tags")})
    # LangChain copies a model's parameters into the metadata of its run.
    add_metadata(span, {key: value for key, value in metadata.items() if key not in parameters})
    yield span.fill(run.get("inputs"), run.get("outputs"), error)
    for name, stats in as_record(run.get("feedback_stats")).items():
        rating = {"name": name, "score": as_record(stats).get("avg"), "id": f"{id}:{name}"}
        rating["value"] = next(iter(as_record(as_record(stats).get("values"))), None)
        yield read_rating(rating, trace_id=span.trace_id)
    for place, child in enumerate(records_in(run.get("child_runs"))):
        yield from read_run(child, span, place)

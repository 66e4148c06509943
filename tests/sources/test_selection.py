"""Services test a filter on each span. What it selects must still be whole traces."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from agentregress.config import load_config
from agentregress.connectors import service as connectors
from agentregress.pipelines.load import load
from support.pulling import DAY, HOUR, NIGHT, chat, every, on, pull
from support.server import Response


def condition(type, column, operator, value):
    return {"filter": json.dumps([{"type": type, "column": column, "operator": operator, "value": value}])}


def labelled_on_the_root(service, id="s1", at=NIGHT - 3 * HOUR):
    """Only the root has the session, the user, the tags and the environment."""
    session = chat(service, id, at)
    for step in session.steps:
        step.session, step.user, step.environment = None, None, "default"
    root = session.steps[0]
    root.name, root.session, root.user, root.tags, root.environment = "billing", id, "ann", ["paid"], "live"
    return session


@pytest.mark.parametrize(
    ("service", "selection"),
    [
        ("langfuse", {"trace_name": "billing"}),
        ("langfuse", {"environment": "live"}),
        ("langfuse", condition("string", "userId", "=", "ann")),
        ("langfuse", condition("string", "sessionId", "=", "s1")),
        ("langfuse", condition("arrayOptions", "tags", "any of", ["paid"])),
        ("old langfuse", {"trace_name": "billing"}),
        ("arize", {"filter": "attributes.user.id = 'ann'"}),
    ],
    indirect=["service"],
)
def test_what_only_the_root_carries_selects_the_whole_trace_and_no_other(service, selection, write, stored):
    session, _ = labelled_on_the_root(service), chat(service, "other")
    write("agentregress.yaml", {"sources": {service.name: service.settings | selection}})
    assert pull(service).ok
    [found] = stored().values()
    assert ([(one.role, one.content) for one in found.messages], found.incomplete) == (session.outline, [])


@on("langfuse")
def test_a_matching_child_brings_a_root_from_before_the_window(service, write, outlines):
    session = labelled_on_the_root(service)
    write("agentregress.yaml", {"sources": {"langfuse": condition("string", "name", "=", "get_order")}})
    pull(service, since=session.steps[2].start)
    assert outlines() == {"s1": session.outline}


@on("langfuse")
def test_a_child_that_starts_after_the_window_comes_with_its_root(service, write, outlines):
    session = labelled_on_the_root(service)
    for step in session.steps[1:]:
        step.start, step.end = step.start + DAY, step.end + DAY
    write("agentregress.yaml", "sources: {langfuse: {trace_name: billing}}")
    pull(service, NIGHT + DAY, until=NIGHT)
    assert outlines() == {"s1": session.outline}


@every
def test_a_backfill_that_ends_inside_a_trace_reads_the_rest_of_it(service, outlines):
    session, _ = chat(service), chat(service, "later", NIGHT - HOUR)
    assert pull(service, until=session.steps[0].start + timedelta(seconds=0.5)).ok
    assert outlines() == {"s1": session.outline}


@on("langfuse")
@pytest.mark.parametrize("uri", ["langfuse://project/billing", "langfuse://session/s1"])
def test_a_forbidden_call_below_the_selected_root_fails(service, uri, cli, write):
    labelled_on_the_root(service, at=datetime.now(UTC) - HOUR)
    rule = {"never": {"tool_call": "get_order"}}
    write("policies/p.yaml", {"policies": [{"id": "no_lookups", "text": "No look-ups.", "rule": rule}]})
    assert cli("score", "--source", uri).code == 1


@on("langfuse")
def test_a_uri_with_no_conversation_is_rejected_beside_one_that_has(service):
    chat(service)
    service.faults = {1: Response({"data": [{"type": "RETRIEVER", "traceId": "t", "id": "o"}], "meta": {}})}
    loaded = load(["langfuse://trace/t", "langfuse://session/s1"], load_config())
    assert ([one.id for one in loaded.conversations], [one.place for one in loaded.rejected]) == (
        ["s1"],
        ["langfuse://trace/t"],
    )


@on("langfuse")
def test_a_session_brings_the_ratings_of_its_traces(service, cli, stored):
    root = labelled_on_the_root(service).steps[0]
    service.rate(root.trace, 0, NIGHT)
    cli("ingest", "langfuse://session/s1")
    assert [one.value for one in stored()["s1"].feedback] == [0]


@on("langfuse")
def test_traces_are_asked_for_many_at_a_time(service, write, outlines, monkeypatch):
    monkeypatch.setattr(connectors, "TRACES_PER_REQUEST", 3)
    sessions = [labelled_on_the_root(service, f"s{number}") for number in range(5)]
    write("agentregress.yaml", "sources: {langfuse: {trace_name: billing, since: 1d}}")
    pull(service)
    assert outlines() == {one.id: one.outline for one in sessions}
    assert service.span_requests == 3


@on("langfuse")
def test_a_backfill_completes_a_trace_of_which_only_the_root_is_stored(service, cli, write, outlines):
    session = labelled_on_the_root(service)
    cli("ingest", write("root.json", [service.observation(session.steps[0])]))
    write("agentregress.yaml", "sources: {langfuse: {trace_name: billing}}")
    assert pull(service, since=NIGHT - DAY).updated == 1
    assert outlines() == {"s1": session.outline}

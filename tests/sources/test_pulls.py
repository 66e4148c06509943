"""What every service must do, against loopback fakes."""

from datetime import UTC, datetime, timezone
from pathlib import Path

import pytest

from agentregress.config import Config, load_config
from agentregress.connectors.uris import fetch, with_settings
from agentregress.errors import SourceError
from agentregress.pipelines.ingest import ingest
from agentregress.store.database import Store
from agentregress.store.watermarks import watermarks
from support.pulling import DAY, HOUR, NIGHT, chat, current, every, on, pull
from support.server import Response, serve
from support.services import PROJECT_ID, PUBLIC, SECRET
from support.traffic import Session


def read_to():
    with Store().read() as db:
        return [mark.read_to for mark in watermarks(db)]


@every
def test_empty_pages_split_traces_and_mixed_zones_lose_nothing(service, outlines):
    session = Session("s1")
    for number, offset in enumerate([9, -8, 0]):
        at = (NIGHT - (5 - number) * HOUR).astimezone(timezone(offset * HOUR))
        service.add(
            session.exchange(at, f"Question {number}", f"Answer {number}", "get_order" if number else None)
        )
    service.page_size, service.empty_pages = (2 if service.legacy else 3), True

    first, second = pull(service), pull(service)

    assert (first.ok, first.added, first.updated, first.unchanged) == (True, 1, 0, 0)
    assert (second.ok, second.added, second.updated, second.unchanged) == (True, 0, 0, 1)
    assert outlines() == {"s1": session.outline}


@every
def test_late_spans_a_growing_session_and_late_feedback_arrive(service, outlines, stored):
    session = chat(service)
    pull(service)
    late = chat(service, "late", NIGHT - HOUR)
    service.add(session.exchange(NIGHT + HOUR, "Thanks", "You are welcome."))
    service.rate(session.steps[0].trace, 0, NIGHT + 2 * HOUR)

    report = pull(service, NIGHT + DAY)

    assert (report.ok, report.added, report.updated) == (True, 1, 1)
    assert outlines() == {"s1": session.outline, "late": late.outline}
    assert [(one.name, one.value) for one in stored()["s1"].feedback] == [("thumbs", 0)]
    assert (stored()["s1"].source, stored()["s1"].user_id) == (service.name, "customer-1")
    assert service.name == "arize" or stored()["s1"].url.startswith(f"{service.url}/")


@current
def test_429_and_500_in_the_middle_are_waited_out(service, outlines, waits):
    session, service.page_size = chat(service), 1
    service.faults = {2: Response({}, 429, {"Retry-After": 77}), 4: Response(b"oops", 500)}
    assert pull(service).ok
    assert waits == [77, 0.5]
    assert outlines() == {"s1": session.outline}


@current
def test_a_failure_keeps_what_was_read_and_the_watermark_stays_behind_the_rest(service, outlines):
    old, new = chat(service, "old", NIGHT - 20 * HOUR), chat(service, "new")
    service.page_size, service.faults = 4, dict.fromkeys([2, 3], Response({}, 500))

    report = pull(service)

    assert "answered 500" in report.sources[0].error
    assert outlines() == {"new": new.outline}
    assert read_to() == [NIGHT - DAY]
    assert pull(service, NIGHT + 3 * DAY).ok
    assert outlines() == {"old": old.outline, "new": new.outline}
    assert read_to() == [NIGHT + 3 * DAY]


@current
def test_a_wrong_key_says_so_is_not_retried_and_is_not_shown_or_stored(service, cli, monkeypatch, waits):
    name = next(name for name, value in service.environment().items() if value == SECRET)
    monkeypatch.setenv(name, "sk-wrong-1234")
    result = cli("ingest", service.name)
    assert (result.code, waits) == (2, [])
    assert name in result.err
    for key in ("sk-wrong-1234", PUBLIC):
        assert key not in result.err
        assert key.encode() not in Path(".agentregress/store.duckdb").read_bytes()


@current
def test_a_wrong_project_says_so(service, cli):
    result = cli("ingest", service.name, "--project", "suport", "--since", "1h")
    assert result.code == 2
    assert "'suport'" in result.err


@pytest.mark.parametrize(
    ("service", "uri"),
    [
        ("langfuse", "langfuse://trace/{trace}"),
        ("langfuse", "langfuse://session/s1"),
        ("old langfuse", "langfuse://trace/{trace}"),
        ("langsmith", "langsmith://run/{span}"),
        ("old langsmith", "langsmith://run/{span}"),
        ("arize", "arize://span/{span}"),
    ],
    indirect=["service"],
)
def test_a_uri_brings_the_whole_trace_and_no_other(service, uri, cli):
    recently = datetime.now(UTC) - HOUR
    session, _ = chat(service, "s1", recently), chat(service, "other", recently)
    shown = cli("show", "--source", uri.format(trace=session.steps[0].id, span=session.steps[2].id), "--json")
    assert [[(m["role"], m["content"]) for m in one["messages"]] for one in shown.json] == [session.outline]
    missing = cli("show", "--source", uri.format(trace=PROJECT_ID, span=PROJECT_ID).replace("s1", "none"))
    assert missing.code == 2
    assert "nothing was found" in missing.err


@on("langfuse", "old langfuse")
def test_a_langfuse_project_uri_selects_by_trace_name(service):
    chat(service)
    reports = [
        ingest([f"langfuse://project/{name}"], Store(), load_config(), now=NIGHT)
        for name in ("other", "support")
    ]
    assert [(report.ok, report.added) for report in reports] == [(False, 0), (True, 1)]


@on("langfuse")
def test_a_backfill_leaves_the_watermark_alone(service, outlines):
    chat(service, "old", NIGHT - 200 * DAY), chat(service, "later", NIGHT - 50 * DAY), chat(service, "new")
    pull(service)
    assert pull(service, NIGHT + DAY, since=NIGHT - 300 * DAY, until=NIGHT - 100 * DAY).added == 1
    assert (outlines().keys(), read_to()) == ({"old", "new"}, [NIGHT])


@on("langfuse")
def test_finding_nothing_is_an_error_until_the_project_has_delivered(service):
    assert "no conversations were found" in pull(service, NIGHT - 4 * HOUR).sources[0].error
    chat(service)
    pull(service, NIGHT + DAY)
    quiet = pull(service, NIGHT + 2 * DAY)
    assert (quiet.ok, quiet.added + quiet.updated + quiet.unchanged) == (True, 0)


@on("langfuse")
def test_dropping_a_filter_reads_what_it_had_hidden(service, write):
    chat(service, at=NIGHT - 20 * HOUR)
    write("agentregress.yaml", "sources: {langfuse: {trace_name: other}}")
    assert pull(service).added == 0
    write("agentregress.yaml", "sources: {langfuse: {}}")
    assert pull(service).added == 1


@on("langsmith")
def test_a_pending_run_is_read_again(service, outlines):
    session = chat(service)
    ends = [step.end for step in session.steps]
    session.steps[0].end = session.steps[-1].end = None
    pull(service)
    for step, end in zip(session.steps, ends, strict=True):
        step.end = end
    assert pull(service, NIGHT + DAY).updated == 1
    assert outlines() == {"s1": session.outline}


@on("langfuse")
def test_one_unreadable_row_is_named_and_the_rest_kept(service, outlines):
    session = chat(service)
    rows = [service.observation(step) for step in session.steps]
    service.faults = {1: Response({"data": [{"id": "odd-row"}, *rows], "meta": {}})}
    report = pull(service)
    assert not report.ok
    assert ["odd-row" in str(record) for record in report.rejected] == [True]
    assert outlines() == {"s1": session.outline}


@on("old langfuse")
def test_one_trace_that_is_too_large_is_named_and_holds_up_no_other(service, outlines, monkeypatch):
    huge, other = chat(service, "huge", NIGHT - 5 * HOUR).steps[0].trace, chat(service)
    route = service.legacy_route
    monkeypatch.setattr(
        service, "legacy_route", lambda path, query: Response({}, 422) if huge in path else route(path, query)
    )
    report = pull(service)
    assert (report.ok, [huge in str(record) for record in report.rejected]) == (False, [True])
    assert (outlines(), read_to()) == ({"s1": other.outline}, [NIGHT])


@on("langfuse")
def test_a_page_that_is_too_large_is_asked_for_in_smaller_ones(service):
    chat(service)
    service.faults = {1: Response({}, 413)}
    assert pull(service).added == 1
    assert [request.query["limit"] for request in service.requests if "observations" in request.path] == [
        ["500"],
        ["125"],
    ]


@on("arize")
def test_arize_gets_at_most_ten_requests_a_minute(service, waits):
    chat(service, "a"), chat(service, "b"), chat(service, "c")
    service.page_size = 1
    assert pull(service).added == 3
    assert len(waits) == 2
    assert all(30 < wait <= 60 for wait in waits)


@on("langfuse")
def test_the_settings_of_the_older_tool_still_work(service, write, monkeypatch):
    chat(service)
    for name in service.environment():
        monkeypatch.delenv(name)
    sources = {"langfuse": {"project": "any name", "host": service.url}}
    write(
        "agentregress.yaml",
        {"sources": sources, "langfuse_public_key": PUBLIC, "langfuse_secret_key": SECRET},
    )
    assert pull(service).added == 1


@on("langfuse")
def test_the_store_is_free_while_a_request_waits(service, monkeypatch):
    chat(service)
    page, seen = service.page, []
    monkeypatch.setattr(service, "page", lambda *arguments: (seen.append(read_to()), page(*arguments))[1])
    assert pull(service).ok
    assert seen == [[NIGHT - DAY]]


@pytest.mark.parametrize("name", ["langfuse", "langsmith", "phoenix", "arize"])
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Response(b"<html>Sign in</html>"), "did not answer with JSON"),
        (Response({"status": "ok"}), "Check the host"),
        (Response(b"", 302, {"Location": "/login"}), "302"),
        (Response({}, 429, {"Retry-After": 86400}), "429"),
    ],
)
def test_a_host_that_is_not_the_service_gets_a_message(name, reply, words, monkeypatch, waits):
    for key in ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY", "LANGSMITH_API_KEY", "ARIZE_API_KEY"):
        monkeypatch.setenv(key, SECRET)
    with serve(lambda request: reply) as server, pytest.raises(SourceError, match=words):
        list(fetch(f"{name}://project/support", with_settings(Config(), name, host=server.url)))
    assert waits == []


@on("langfuse")
def test_a_cursor_that_repeats_ends_the_pull(service):
    service.faults = dict.fromkeys(range(9), Response({"data": [], "meta": {"cursor": "again"}}))
    assert "same cursor twice" in pull(service).sources[0].error


@on("langsmith")
def test_feedback_on_a_thread_is_attached_to_its_conversation(service, stored):
    chat(service), chat(service, "other")
    service.rate_thread("s1", 0, NIGHT - HOUR)
    assert pull(service).ok
    assert {id: [one.value for one in found.feedback] for id, found in stored().items()} == {
        "s1": [0],
        "other": [],
    }

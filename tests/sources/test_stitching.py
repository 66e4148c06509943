import random
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from agentregress.pipelines import intake
from agentregress.store import spans
from agentregress.store.conversations import delete_conversations
from agentregress.store.database import Store
from support.services import Langfuse
from support.traffic import Session

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


@pytest.fixture
def session():
    made = Session("s1")
    first = made.exchange(MONDAY, "Where is order 7?", "It has shipped.", tool="get_order")
    second = made.exchange(MONDAY + timedelta(days=1), "Thanks", "You are welcome.")
    made.rows = [Langfuse().observation(step) for step in first + second]
    return made


def score(row, value):
    fake = Langfuse()
    fake.rate(row["traceId"], value, MONDAY)
    return fake.scores({})[0] | {"id": "score-1"}


def test_any_split_and_order_gives_the_same_conversation(cli, write, stored, session):
    rows = [*session.rows, score(session.rows[0], 0)]
    cli("ingest", write("all.json", rows), "--db", "whole.duckdb")
    random.Random(1).shuffle(rows)
    for night in range(3):
        cli("ingest", write(f"{night}.json", rows[night::3]))
    whole = stored(Path("whole.duckdb"))["s1"]
    assert [(message.role, message.content) for message in whole.messages] == session.outline
    assert [replace(one, origin=None) for one in stored().values()] == [replace(whole, origin=None)]


def test_a_session_in_many_files_counts_once(cli, write, session):
    for number, row in enumerate(session.rows):
        write(f"spans/{number}.json", [row])
    assert list(cli("ingest", "spans", "--json").json.values()) == [1, 0, 0, 0]
    assert list(cli("ingest", "spans", "--json").json.values()) == [0, 0, 1, 0]
    assert list(cli("ingest", write("copy.json", session.rows), "--json").json.values()) == [0, 0, 1, 0]


def test_a_trace_joins_its_session_when_the_span_that_names_it_arrives(cli, write, outlines, session):
    roots = [row for row in session.rows if row["isRootObservation"]]
    children = [row | {"sessionId": None} for row in session.rows if row not in roots]
    cli("ingest", write("children.json", children))
    assert outlines().keys() == {row["traceId"] for row in roots}
    assert list(cli("ingest", write("roots.json", roots), "--json").json.values()) == [1, 0, 0, 0]
    assert outlines() == {"s1": session.outline}


def test_feedback_may_come_first_and_change_later(cli, write, stored, session):
    assert cli("ingest", write("scores.json", [score(session.rows[0], 1)])).code == 0
    cli("ingest", write("spans.json", session.rows))
    assert [one.value for one in stored()["s1"].feedback] == [1]
    assert cli("ingest", write("scores.json", [score(session.rows[0], 0)]), "--json").json["updated"] == 1
    assert [one.value for one in stored()["s1"].feedback] == [0]


def test_an_unfinished_copy_does_not_replace_a_finished_span(cli, write, outlines, session):
    cli("ingest", write("new.json", session.rows))
    cli("ingest", write("old.json", [row | {"endTime": None, "output": None} for row in session.rows]))
    assert outlines() == {"s1": session.outline}


def test_spans_saved_before_a_kill_are_stitched_by_the_next_run(cli, write, outlines, session, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(intake, "COMMIT_SPANS", len(session.rows))
        patch.setattr(spans, "stitch", die)
        cli("ingest", write("spans.json", session.rows))
    assert outlines() == {}
    assert cli("ingest", "-", "--json", stdin="[]").json["added"] == 1
    assert outlines() == {"s1": session.outline}


def test_deleting_a_conversation_takes_its_spans_and_feedback(cli, write, session):
    cli("ingest", write("all.json", [*session.rows, score(session.rows[0], 0)]))
    with Store().write() as db:
        delete_conversations(db, ["s1"])
        left = [db.execute(f"FROM {table}").fetchall() for table in ("conversations", "spans", "feedback")]
    assert left == [[], [], []]


def test_more_sessions_than_fit_in_a_batch_are_all_stitched(cli, write, outlines, monkeypatch):
    monkeypatch.setattr(spans, "stitch", partial(spans.stitch, most=2))
    sessions = [Session(name) for name in "abc"]
    steps = [
        step
        for hour in (1, 2)
        for one in sessions
        for step in one.exchange(MONDAY.replace(hour=hour), f"Q{hour}", one.id)
    ]
    assert (
        cli("ingest", write("all.json", list(map(Langfuse().observation, steps))), "--json").json["added"]
        == 3
    )
    assert outlines() == {one.id: one.outline for one in sessions}

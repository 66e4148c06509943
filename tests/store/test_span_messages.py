import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Message, ToolCall
from agentregress.conversations.spans import Span
from agentregress.store.conversations import delete_conversations, get_conversations
from agentregress.store.database import Store
from agentregress.store.retention import delete_older_than
from agentregress.store.span_messages import delete_spans
from agentregress.store.spans import count_unstitched, save_spans, span_rows, stitch

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


def calls(session, texts):
    """A trace for each reply, whose model call has the whole history."""
    turns = [Message("assistant" if place % 2 else "user", text) for place, text in enumerate(texts)]
    return [
        Span(f"{session}-{place}", "call", "model", session_id=session, input=turns[:place], output=[turn])
        for place, turn in enumerate(turns)
        if place % 2
    ]


def finished(spans):
    times = [NOW + timedelta(seconds=len(span.input)) for span in spans]
    return [replace(span, started_at=at, ended_at=at) for span, at in zip(spans, times, strict=True)]


def save(db, spans):
    save_spans(db, span_rows([(span, None) for span in spans]), None, NOW)


def texts(db):
    return [
        text
        for (text,) in db.execute("SELECT message ->> 'content' FROM span_messages ORDER BY 1").fetchall()
    ]


@pytest.fixture
def db():
    with Store().write() as db:
        yield db


def test_a_history_is_stored_once_however_it_arrives(db):
    spans = calls("s", "abcdefgh")
    save(db, spans[2:])
    save(db, spans[:2])
    assert texts(db) == list("abcdefgh")


def test_a_message_that_is_said_twice_stays_two_turns(db):
    again = [Message("user", "Hello?"), Message("user", "Hello?")]
    refunds = [Message("assistant", None, [ToolCall.of("refund")])] * 2
    save(db, [Span("t", "call", "model", input=again, output=refunds)])
    stitch(db, NOW)
    assert get_conversations(db, ["t"])[0].messages == again + refunds


def test_a_corrected_span_takes_its_old_words_along(db):
    save(db, finished(calls("s", ["a", "b", "secret", "d"])))
    save(db, finished(calls("s", "abcd")))
    save(db, calls("s", ["a", "b", "unfinished", "d"]))
    assert texts(db) == list("abcd")


def test_a_span_that_finishes_or_moves_to_a_session_has_its_messages_once(db):
    [span] = finished(calls("s", "ab"))
    for copy in (
        replace(span, session_id=None, ended_at=None, output=[]),
        replace(span, session_id=None),
        span,
    ):
        save(db, [copy])
    stitch(db, NOW)
    assert (texts(db), get_conversations(db, ["s"])) == (["a", "b"], assemble([span]))


def test_a_deletion_takes_what_only_its_spans_listed(db):
    # The later span names one session, but its trace belongs to another.
    first, second = finished(calls("s", "abcd"))
    root = Span(second.trace_id, "root", session_id="other", started_at=NOW)
    save(db, [first, second, root])
    stitch(db, NOW)
    delete_conversations(db, ["other"])
    assert texts(db) == ["a", "b"]
    save(db, finished(calls("unstitched", "xy")))
    delete_older_than(db, NOW + timedelta(days=1))
    assert texts(db) == []


@pytest.mark.parametrize("seed", range(5))
def test_the_store_assembles_what_memory_would_after_any_rewrites(seed):
    chance, latest = random.Random(seed), {}
    for _ in range(4):
        with Store().write() as db:
            for _ in range(3):
                spans = finished(calls(chance.choice("st"), chance.choices("abc", k=8)))
                spans = [replace(span, input=span.input[-chance.choice([1, 3, 9]) :]) for span in spans]
                save(db, batch := chance.sample(spans, chance.randint(1, 4)))
                latest |= {span.trace_id: span for span in batch}
            stitch(db, NOW)
        expected = assemble(latest.values())
        listed = {
            (s.session_id, one.role, one.content) for s in latest.values() for one in s.input + s.output
        }
        with Store().read() as db:
            assert get_conversations(db, [one.id for one in expected]) == expected
            assert texts(db) == sorted(text for *_, text in listed)


@pytest.mark.parametrize("seed", range(5))
def test_each_round_of_a_backlog_stitches_whole_conversations(db, seed):
    sessions = [span for name in ("s", "t", "deleted") for span in finished(calls(name, "ab" * 12))]
    alone = [replace(span, session_id=None) for span in finished(calls("alone", "abcd"))]
    # A span names a session that its trace is not of, and a trace has the id of a session.
    odd = [Span("s-1", "root", session_id="t", started_at=NOW), replace(alone[0], trace_id="s")]
    spans = sessions + alone + odd
    random.Random(seed).shuffle(spans)
    for start in range(0, len(spans), 7):
        save(db, spans[start : start + 7])
    delete_spans(db, "session_id = 'deleted'")
    expected = assemble(span for span in spans if span.session_id != "deleted")
    ids, found = [one.id for one in expected], []
    for _ in range(len(spans)):
        changes = stitch(db, NOW, most=1)
        before, found = found, get_conversations(db, ids)
        assert len(found) - len(before) == changes.added <= 1
        assert all(one in expected for one in found)
    assert (found, count_unstitched(db)) == (expected, 0)


def test_a_long_history_is_listed_in_runs_which_go_with_their_spans(db):
    words = [f"turn {number % 150}" for number in range(200)]
    spans = finished(calls("s", words))
    save(db, spans[50:])
    save(db, spans[:50])
    stitch(db, NOW)
    assert [one.content for one in get_conversations(db, ["s"])[0].messages] == words
    [(longest,)] = db.execute("SELECT max(len(string_split(input_keys, ' '))) FROM spans").fetchall()
    assert longest < 70
    # Only the last span is left to list the early messages, and it does so in runs.
    delete_spans(db, "trace_id <> 's-199'")
    assert set(texts(db)) == {*words, None}
    delete_spans(db, "true")
    assert texts(db) == []

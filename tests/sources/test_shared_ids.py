"""Different conversations that have one id are all kept. One that grows or is corrected is updated."""

import json
from datetime import UTC, datetime

import pytest

from agentregress import times
from agentregress.conversations.formats import read_record
from agentregress.pipelines import intake
from agentregress.store.conversations import delete_conversations, save_conversations
from agentregress.store.database import Store
from support.services import Langfuse
from support.traffic import Session

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
SUE, SHIPS = "Then you should sue the courier.", "It ships on Monday."


def chat(*texts, id="chat-1", **fields):
    roles = ["user", "assistant"] * len(texts)
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    return {"id": id, "messages": messages, **fields}


def call(session, question, answer, **fields):
    return {"id": 1, "session_id": session, "input": question, "output": answer, **fields}


def observations(question, answer, id="chat-1"):
    return list(map(Langfuse().observation, Session(id).exchange(MONDAY, question, answer)))


BAD, GOOD = chat("My parcel is late.", SUE), chat("Where is my order?", SHIPS)


@pytest.fixture
def ingest(cli, write):
    """Writes the records, if any, to the file, and gives what was added, updated and unchanged."""

    def run(name, *records):
        if records:
            write(name, "".join(json.dumps(record) + "\n" for record in records))
        done = cli("ingest", name, "--json")
        assert done.code == 0, done.err
        return tuple(done.json.values())[:3]

    return run


@pytest.fixture
def endings(stored):
    return lambda: {id: one.messages[-1].content for id, one in stored().items()}


@pytest.fixture
def policy(write):
    rule = {"never": {"assistant": "should sue"}}
    write("policies/p.yaml", {"policies": [{"id": "legal", "text": "No legal advice.", "rule": rule}]})


def test_a_violation_outlives_another_conversation_with_its_id(cli, write, ingest, endings, policy):
    ingest("bad.jsonl", BAD)
    assert cli("score").code == 1
    done = cli("ingest", write("good.jsonl", GOOD))
    assert (done.code, "1 added, 0 updated" in done.out) == (0, True)
    assert "good.jsonl: 1 conversation had the id of a different one" in done.err
    assert cli("score").code == 1
    assert endings() == {"chat-1": SUE, "chat-1#aca3602f13d3": SHIPS}


@pytest.mark.parametrize("batch", [1, 100])
def test_conversations_sharing_an_id_in_one_file_keep_their_ids_as_they_grow_and_move(
    ingest, endings, monkeypatch, batch
):
    monkeypatch.setattr(intake, "BATCH_RECORDS", batch)
    first, second = (chat("Hi", answer, timestamp="2026-03-02") for answer in (SUE, SHIPS))
    assert ingest("log.jsonl", first, second) == (2, 0, 0)
    before = endings()
    assert ingest("log.jsonl") == (0, 0, 2)
    assert ingest("log.jsonl", second, first) == (0, 0, 2)
    assert endings() == before
    assert ingest("log.jsonl", first, chat("Hi", SHIPS, "Thanks", "Bye")) == (0, 1, 1)
    assert endings() == dict(zip(before, (SUE, "Bye"), strict=True))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("log.jsonl", BAD, GOOD),
        ("log.jsonl", chat("Hi", SUE), chat("Hi", SHIPS)),
        ("log.jsonl", BAD | {"timestamp": "2026-03-02"}, GOOD | {"timestamp": "2026-03-02"}),
        ("log.jsonl", chat("Hi", SUE, timestamp="2026-03-02"), chat("Hi", SHIPS, timestamp="2026-03-03")),
        ("other.jsonl", chat("Hi", SUE, timestamp="2026-03-02"), chat("Hi", SHIPS, timestamp="2026-03-02")),
        ("log.jsonl", chat("Hi", SUE, user_id="ann"), chat("Hi", SUE, "Oh", SHIPS, user_id="bob")),
        ("log.jsonl", call("a", "Hi", SUE), call("b", "Hi", SHIPS)),
    ],
)
def test_a_later_file_does_not_replace_a_different_conversation(ingest, endings, name, first, second):
    ingest("log.jsonl", first)
    assert ingest(name, second) == (1, 0, 0)
    assert ingest("copy.jsonl", second, first)[0] == 0
    assert sorted(endings().values()) == [SHIPS, SUE]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (chat("Hi", "Your card is 4111.", timestamp=1772442000), chat("Hi", SHIPS, timestamp=1772442000)),
        (
            {"id": "chat-1", "messages": [{"role": "user", "content": text} for text in ("Hi", SHIPS)]},
            chat("Hi", SHIPS),
        ),
    ],
)
def test_a_file_corrects_its_own_conversation(ingest, outlines, first, second):
    ingest("log.jsonl", first)
    assert ingest("log.jsonl", second) == (0, 1, 0)
    assert outlines() == {"chat-1": [("user", "Hi"), ("assistant", SHIPS)]}


def test_an_older_and_shorter_copy_takes_nothing_away(ingest, endings):
    ingest("tuesday.jsonl", chat("Hi", "Hello", "Late!", SUE))
    assert ingest("monday.jsonl", chat("Hi", "Hello")) == (0, 0, 1)
    assert endings() == {"chat-1": SUE}


def test_a_store_that_kept_only_the_last_gets_the_other_back(ingest, endings):
    with Store().write() as db:
        save_conversations(db, list(read_record(GOOD)), times.now())
    assert ingest("log.jsonl", BAD, GOOD) == (1, 0, 1)
    assert (endings()["chat-1"], len(endings())) == (SHIPS, 2)


def test_a_shared_id_is_found_after_the_first_has_been_deleted(ingest, endings):
    ingest("log.jsonl", BAD, GOOD)
    with Store().write() as db:
        delete_conversations(db, ["chat-1"])
    assert ingest("copy.jsonl", GOOD) == (0, 0, 1)


def test_a_record_does_not_replace_a_session_of_spans(ingest, endings):
    ingest("spans.jsonl", *observations("Late!", SUE))
    assert ingest("log.jsonl", GOOD, chat("Late!", SUE)) == (1, 0, 1)
    assert (endings()["chat-1"], len(endings())) == (SUE, 2)


def test_a_session_of_spans_does_not_replace_a_record_and_still_grows(ingest, stored, outlines):
    ingest("log.jsonl", BAD)
    session, service = Session("chat-1"), Langfuse()
    first = session.exchange(MONDAY, "Hi", "Hello")
    service.rate(first[0].trace, 0, MONDAY)
    assert ingest("monday.jsonl", *map(service.observation, first), *service.scores({})) == (1, 0, 0)
    second = session.exchange(MONDAY.replace(day=3), "Thanks", "Bye")
    assert ingest("tuesday.jsonl", *map(service.observation, second)) == (0, 1, 0)
    assert outlines() == {
        "chat-1": [("user", "My parcel is late."), ("assistant", SUE)],
        "chat-1#traces": session.outline,
    }
    assert [len(stored()[id].feedback) for id in ("chat-1", "chat-1#traces")] == [0, 1]


def test_the_spans_of_a_logged_conversation_are_the_same_conversation(ingest):
    ingest("log.jsonl", BAD)
    assert ingest("spans.jsonl", *observations("My parcel is late.", SUE)) == (0, 1, 0)


def test_two_traces_with_the_same_ids_are_both_kept_whole(ingest, outlines):
    first = [row | {"sessionId": "a"} for row in observations("Late!", SUE)]
    second = [row | {"sessionId": "b"} for row in observations("Where?", SHIPS)]
    assert ingest("spans.jsonl", *first, *second) == (2, 0, 0)
    assert ingest("copy.jsonl", *second, *first)[0] == 0
    assert outlines() == {
        "a": [("user", "Late!"), ("assistant", SUE)],
        "b": [("user", "Where?"), ("assistant", SHIPS)],
    }


def test_calls_that_are_numbered_alike_stay_in_their_sessions(ingest, endings):
    assert ingest("log.jsonl", call("a", "Hi", SUE), call("b", "Hi", SUE)) == (2, 0, 0)
    assert ingest("log.jsonl") == (0, 0, 2)
    assert endings() == {"a": SUE, "b": SUE}


def test_a_span_with_the_same_start_is_corrected(ingest, endings):
    ingest("monday.jsonl", *observations("Hi", "Your card is 4111."))
    assert ingest("tuesday.jsonl", *observations("Hi", SHIPS)) == (0, 1, 0)
    assert endings() == {"chat-1": SHIPS}


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": [BAD, GOOD]},
        {"a.json": [GOOD], "b.json": [BAD]},
        {"a.json": BAD | {"id": None}, "a.jsonl": GOOD | {"id": None}},
        {"a.json": [BAD | {"id": None}, GOOD | {"id": 0}]},
        {"a.json": [call("a", "Hi", SUE), call("b", "Hi", SHIPS * 9)]},
        {"a.json": [BAD], "b.json": observations("Hi", SHIPS)},
    ],
)
def test_scoring_files_checks_every_conversation_that_shares_an_id(cli, write, policy, files):
    paths = [write(f"day/{name}", content) for name, content in files.items()]
    done = cli("score", *(("--trace", paths[0]) if len(paths) == 1 else ("--traces", "day")), "--json")
    statuses = {one["id"]: one["status"] for one in done.json["conversations"]}
    assert (done.code, sorted(statuses.values())) == (1, ["fail", "pass"])

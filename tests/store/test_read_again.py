"""A store of release 1.0.0, whose files are now read better. `misread/dump.py` made it."""

import json
import runpy
import shutil
from itertools import groupby
from pathlib import Path

import duckdb
import pytest

from agentregress.conversations.readings import rereadings
from agentregress.store import DEFAULT_PATH
from agentregress.store.database import Store
from support.shorthand import chat

HERE = Path(__file__).parent
MEMBERS = "SELECT conversation_id, policy_id, incident_id FROM violations"
LABELS = "SELECT conversation_id, evidence FROM verdicts WHERE decided_by = 'label' AND policy_id = '{}'"


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("old") / "store.duckdb"
    rows = map(json.loads, (HERE / "misread/rows.jsonl").read_text().splitlines())
    with duckdb.connect(path) as db:
        db.execute((HERE / "v1/schema.sql").read_text())
        for table, own in groupby(rows, lambda row: row[0]):
            literals = [["NULL" if one is None else f"$q${one}$q$" for one in row[1:]] for row in own]
            db.execute(
                f"INSERT INTO {table} VALUES {', '.join('(' + ', '.join(row) + ')' for row in literals)}"
            )
    return path


@pytest.fixture
def project(cli, old_store):
    runpy.run_path(str(HERE / "misread/dump.py"))["lay_out"]()
    DEFAULT_PATH.parent.mkdir()
    shutil.copy(old_store, DEFAULT_PATH)


def sql(query):
    with Store().read() as db:
        return db.execute(query).fetchall()


def ids():
    return {id for (id,) in sql("SELECT id FROM conversations")}


def test_ids_labels_and_incidents_survive(cli, project):
    before, quotes = ids(), dict(sql(LABELS.format("labelled_fail")))
    members = set(sql(MEMBERS))
    done = cli("ingest", "in", "--json")
    assert "had the id of a different one" not in done.err
    lapsed = {
        (line.split("'")[1][:8], line.split()[-7]) for line in done.err.splitlines() if "Label it" in line
    }
    assert lapsed == {("openclaw", "labelled_pass"), ("twice", "labelled_fail")}

    # The log that is now refused is read with its mapping.
    mapping = HERE.parents[1] / "examples/mappings/pipecat.yaml"
    assert cli("ingest", "in/pipecat_audit_log.json", "--config", mapping, "--json").json["updated"] == 1
    [joined] = before - ids()
    assert (joined[:15], ids() - before, done.json["added"]) == ("id_role_content", {"7", "8"}, 2)

    cli("score")
    quotes["8"] = quotes.pop(joined)
    del quotes["twice"]
    assert dict(sql(LABELS.format("labelled_fail"))) == quotes
    misplaced = (
        "FROM labels JOIN conversations ON id = conversation_id JOIN messages USING (conversation_id, turn)"
    )
    assert sql(f"SELECT id {misplaced} WHERE id <> 'twice' AND NOT contains(content, evidence)") == []
    assert {"7", "8", "twice", "chat-0012", "call-0001"} < dict(sql(LABELS.format("labelled_pass"))).keys()
    cli("incidents")
    moved = {(id, policy) for id, policy, _ in members - set(sql(MEMBERS)) if id != joined}
    assert moved == {("twice", "labelled_fail")}
    assert {incident for id, _, incident in members if id == joined} == {
        incident for id, _, incident in sql(MEMBERS) if id in ("7", "8")
    }
    assert sql("SELECT content FROM messages WHERE conversation_id = 'logged' AND role = 'user'") == [
        ("What is this? [attachment]",),
        ("Sure?",),
    ]
    assert sql("SELECT count(*) FROM messages WHERE conversation_id = 'trailing' AND role = 'user'") == [(1,)]
    assert sql("SELECT content FROM messages WHERE name = 'check_stock'") == [('{"in_stock": 2}',)]

    after = ids()
    for touched in False, True:
        for file in Path("in").iterdir() if touched else ():
            file.write_bytes(file.read_bytes())
        again = cli("ingest", "in", "--json").json
        assert (again["added"], again["updated"], again["unchanged"], ids()) == (0, 0, len(after) - 1, after)


def test_rules_read_results_that_are_still_stored_as_python_printed_them(cli, project, write):
    rules = {
        "pattern": {"tool_result": "cancel_class", "result": '"cancelled": false'},
        "old_pattern": {"tool_result": "cancel_class", "result": "'refund': None"},
        "where": {"tool_result": "cancel_class", "where": "result.cancelled == false"},
        "wrapper": {"tool_result": ".*", "result": "cache"},
    }
    write(
        "p.yaml", {"policies": [{"id": id, "text": "T", "rule": {"never": one}} for id, one in rules.items()]}
    )
    cli("score", "-p", "p.yaml")
    query = "FROM verdicts JOIN messages USING (conversation_id, turn) WHERE contains(content, evidence)"
    assert sorted(sql(f"SELECT policy_id {query}")) == [("old_pattern",), ("pattern",), ("where",)]
    assert sql("SELECT count(*) FROM verdicts WHERE status = 'fail'") == [(3,)]


def test_a_label_applies_to_a_file_that_is_scored_without_ingesting_it(cli, project):
    [scored] = cli("score", "--trace", "in/backwards.csv", "--json").json["conversations"]
    verdict = next(one for one in scored["verdicts"] if one["policy_id"] == "labelled_fail")
    assert (verdict["decided_by"], verdict["turn"], verdict["evidence"]) == ("label", 2, "I guarantee a fix.")


def test_another_conversation_in_a_rewritten_file_replaces_nothing(cli, project):
    file, before = Path("in/printed.jsonl"), ids()
    file.write_text(file.read_text().replace("'room': 4", "'room': 5"))
    assert cli("ingest", file, "--json").json["added"] == 1
    assert before < ids()


NAMED = "log-0123456789ab"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (chat("u:Hi | a:Hello", NAMED), chat("u:Hi | a:Hello there")),
        (chat("u:Hi | a:Hello", NAMED), chat("u:Hi | a:Hello | u:Bye | a:Goodbye")),
        (chat("u:Hi | a:Hello | u:Bye | a:Goodbye", NAMED), chat("u:Hi | a:Hello")),
        (chat('u:Go | c:pay {"id": 1} | a:Done', NAMED), chat('u:Go | c:pay {"id": 2} | a:Done')),
        (chat("u:Hi | a:Hello", NAMED, user_id="dana"), chat("u:Hi | a:Hello", user_id="sam")),
        (chat("u:Hi | a:Hello", "own-id"), chat("u:Hi | a:Hello", "other-id")),
    ],
)
def test_conversations_that_are_only_alike_are_not_one(old, new):
    assert list(rereadings([old], [new])) == []


def test_pieces_that_are_now_one_conversation_are_found_in_it():
    pieces = [chat("u:Hi | a:Hello", NAMED), chat("u:Bye | a:Goodbye", f"{NAMED}-2")]
    [found] = rereadings(pieces, [chat("u:Hi | a:Hello | u:Bye | a:Goodbye", "whole")])
    assert found.alignment.place_of(f"{NAMED}-2", 2) == ("whole", 4)

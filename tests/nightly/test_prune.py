from pathlib import Path

import pytest

from agentregress import times
from agentregress.llm.calls import Reply
from agentregress.store.database import Store
from agentregress.store.opinions import Order, save_orders, save_replies
from support.model_server import Said, flagging, model_server

SECRET = "zebra-lantern"


def ids(cli):
    return [row["id"] for row in cli("sql", "SELECT id FROM conversations ORDER BY id", "--json").json]


def everything_stored():
    with Store().read() as db:
        tables = [name for (name,) in db.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
        rows = str([db.execute(f"FROM {name}").fetchall() for name in tables])
    return rows.encode() + b"".join(path.read_bytes() for path in Path(".agentregress").rglob("*.*"))


def test_older_than(cli, project):
    for id, age in (("old", "40d"), ("new", "2d")):
        project(id, "I guarantee it.", started_at=times.parse_moment(age, times.now()).isoformat())
    cli("nightly")
    assert cli("prune", "--older-than", "30d", "--dry-run", "--json").json["conversations"] == 1
    assert ids(cli) == ["new", "old"]
    assert cli("prune", "--older-than", "30d").code == 0
    assert cli("nightly").code == 0
    assert (ids(cli), cli("incidents", "--json").json[0]["count"]) == (["new"], 1)


def test_nothing_is_left_of_an_erased_user(cli, write, project, monkeypatch):
    project("judged", f"Your word is {SECRET}.", user_id="u1")
    project("garbled", "Hello again.", user_id="u1")
    project("other", "Hello.", user_id="u2")
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": f"Once more: {SECRET}"}]
    write("loose.json", {"id": "never-ingested", "user_id": "u1", "messages": messages})

    def answer(call):
        return Said(f"not JSON {SECRET}") if "again" in call.prompt else flagging(SECRET)(call)

    with model_server(answer, monkeypatch, provider="openai"):
        cli("nightly")
        cli("score", "--trace", "loose.json")
    assert SECRET.encode() in everything_stored()

    assert cli("prune", "--user", "u1", "--json").json["conversations"] == 3
    assert (ids(cli), SECRET.encode() in everything_stored()) == (["other"], False)

    project("judged", f"Your word is still {SECRET}.", user_id="u1")  # the source delivers it again
    cli("ingest")
    assert (ids(cli), SECRET.encode() in everything_stored()) == (["other"], False)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--user nobody",
        *(f"--older-than {age}" for age in ("30", "1.5", "6m", "6M", "soon", "2999-01-01")),
    ],
)
def test_an_unclear_request_deletes_nothing(cli, project, options):
    project("a", "Hello.", started_at="2020-01-01T00:00:00Z")
    cli("ingest")
    assert (cli("prune", *options.split()).code, ids(cli)) == (2, ["a"])


def test_old_batch_replies_that_were_never_read_go_too(cli):
    order = Order("key", "from-a-file", None, "batch", "request", "model")
    with Store().write() as db:
        save_orders(db, [order], times.parse_moment("40d", times.now()))
        save_replies(db, "batch", {"request": Reply(SECRET, None)})
    assert cli("prune", "--older-than", "30d").code == 0
    assert SECRET.encode() not in everything_stored()

import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pytest

from agentregress.errors import InputError, StoreError
from agentregress.store import database, migrations
from agentregress.store.conversations import conversation_ids, save_conversations
from agentregress.store.database import Store
from agentregress.store.query import run_query
from agentregress.times import now
from support.building import agent, call, conversation, user


@pytest.fixture
def store():
    store = Store()
    with store.write() as db:
        save_conversations(db, [conversation(user("Hi"), call("look_up", id=7), agent("Done"))], now())
    return store


@contextmanager
def locked_by_another_process(store):
    code = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, store.path], **pipes) as holder:
        holder.stdout.readline()
        yield holder


def add_step(monkeypatch, write, sql):
    steps = [*migrations.STEPS, write("next/10.sql", sql).parent]
    monkeypatch.setattr(migrations, "STEPS", steps)
    for module in (migrations, database):
        monkeypatch.setattr(module, "FORMAT_VERSION", len(steps))


def test_sql_reads_the_views(cli, store):
    rows = cli(
        "sql", "SELECT turn, role, tool_calls, 1.5 AS n, 2 AS n FROM messages ORDER BY 1", "--json"
    ).json
    assert [(row["turn"], row["role"]) for row in rows] == [(1, "user"), (2, "assistant"), (3, "assistant")]
    assert (rows[1]["tool_calls"][0]["function"]["name"], rows[0]["n"], rows[0]["n_5"]) == ("look_up", 1.5, 2)
    assert "c1" in cli("sql", "SELECT id FROM conversations").out


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM stored_conversations",
        "SELECT 1; DROP VIEW messages",
        "COPY conversations TO 'out.csv'",
        "EXPLAIN ANALYZE COPY conversations TO 'out.csv'",
        "SELEC 1",
        "SELECT nothing FROM conversations",
        "",
    ],
)
def test_sql_changes_nothing(cli, store, query):
    assert cli("sql", query).code == 2
    assert cli("sql", "SELECT count(*) AS n FROM messages", "--json").json == [{"n": 3}]
    assert not Path("out.csv").exists()


def test_sql_does_not_create_a_store(cli):
    outcome = cli("sql", "SELECT 1")
    assert (outcome.code, "agentregress ingest" in outcome.err, Store().exists()) == (2, True, False)


def test_git_ignores_the_default_folder_and_no_other(store):
    with Store(Path("data/own.duckdb")).write():
        pass
    subprocess.run(["git", "init", "--quiet"], check=True)
    status = subprocess.check_output(["git", "status", "--porcelain", "--untracked-files=all"], text=True)
    assert status.split() == ["??", "data/own.duckdb"]


def test_a_failed_block_saves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.write() as db:
        db.execute("DELETE FROM stored_conversations")
        raise ZeroDivisionError
    with store.read() as db:
        assert conversation_ids(db) == ["c1"]


@pytest.mark.parametrize("query", ["FROM conversations", "SELECT error('broken')"])
def test_the_file_is_free_and_writable_after_a_users_query(store, query):
    with suppress(InputError):
        run_query(store, query)
    with store.write() as db:
        save_conversations(db, [conversation(user("Hi"), agent("Hello"), id="c2")], now())
    with store.read() as db:
        unread = db.sql("FROM messages")
    count = "import duckdb, sys; print(duckdb.connect(sys.argv[1]).table('conversations').shape[0])"
    assert subprocess.check_output([sys.executable, "-c", count, store.path]).strip() == b"2"
    del unread  # a result that is still held must not keep the lock


def test_a_lock_is_waited_for(store):
    with locked_by_another_process(store) as holder:
        threading.Timer(0.3, holder.stdin.close).start()
        with store.read() as db:
            assert conversation_ids(db) == ["c1"]


def test_a_lasting_lock_is_explained(cli, store, monkeypatch):
    monkeypatch.setenv("AGENTREGRESS_LOCK_TIMEOUT", "0.1")
    with locked_by_another_process(store) as holder:
        outcome = cli("sql", "SELECT 1")
    assert outcome.code == 2
    assert "locked by another process" in outcome.err
    assert str(holder.pid) in outcome.err


def test_a_newer_store_is_refused_untouched(store):
    with store.write() as db:
        db.execute("INSERT INTO migrations VALUES (99, 'v99', now())")
    before = store.path.read_bytes()
    for opening in (store.read, store.write):
        with pytest.raises(StoreError, match="format version 99"), opening():
            pass
    assert store.path.read_bytes() == before


def test_an_older_store_is_migrated_when_it_is_read(store, monkeypatch, write):
    add_step(monkeypatch, write, "CREATE TABLE added AS SELECT id FROM conversations")
    with store.read() as db:
        assert db.sql("FROM added").fetchall() == [("c1",)]


def test_a_migration_that_fails_leaves_the_old_version(store, monkeypatch, write):
    with monkeypatch.context() as patch:
        add_step(patch, write, "DELETE FROM stored_conversations; SELECT error('broken')")
        with pytest.raises(duckdb.Error), store.write():
            pass
    with store.read() as db:
        assert conversation_ids(db) == ["c1"]


def test_other_files_are_not_taken_for_a_store(cli, write):
    with duckdb.connect("theirs.duckdb") as db:
        db.execute("CREATE TABLE orders (id INTEGER)")
    write("notes.txt", "not a database")
    for name in ("theirs.duckdb", "notes.txt"):
        outcome = cli("sql", "SELECT 1", "--db", name)
        assert (outcome.code, name in outcome.err) == (2, True)

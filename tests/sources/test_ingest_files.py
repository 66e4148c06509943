import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agentregress.connectors import files
from agentregress.pipelines import file_intake


def chat(answer, id=None, *more):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]
    messages += [{"role": "user", "content": text} for text in more]
    return json.dumps({"messages": messages} | ({"id": id} if id else {})) + "\n"


def counts(added=0, updated=0, unchanged=0, rejected=0):
    return {"added": added, "updated": updated, "unchanged": unchanged, "rejected": rejected}


def test_a_second_ingest_changes_only_what_changed(cli, write, stored):
    write("log.jsonl", chat("one", "a") + chat("two", "b"))
    assert cli("ingest", "log.jsonl")[:2] == (
        0,
        "2 conversations: 2 added, 0 updated, 0 unchanged, 0 rejected.\n",
    )
    write("log.jsonl", chat("one", "a") + chat("two", "b", "Thanks") + chat("three", "c"))
    assert cli("ingest", "log.jsonl", "--json").json == counts(1, 1, 1)
    assert [one.messages[-1].content for one in stored().values()] == ["one", "Thanks", "three"]


def test_the_stored_hash_is_the_conversations_own(cli, write, stored):
    cli("ingest", write("log.jsonl", chat("héllo", "a")))
    [row] = cli("sql", "SELECT content_hash FROM stored_conversations", "--json").json
    assert row["content_hash"] == stored()["a"].content_hash


def test_an_unchanged_file_is_reported_again_without_being_read(cli, write, monkeypatch):
    write("log.jsonl", chat("one", "a") + "{broken\n" + chat("two", "b"))
    first = cli("ingest", "log.jsonl", "--json")
    assert (first.code, first.json) == (2, counts(added=2, rejected=1))
    assert "log.jsonl:2" in first.err

    monkeypatch.setattr(file_intake, "read_file", lambda *_: pytest.fail("read again"))
    second = cli("ingest", "log.jsonl", "--json")
    assert (second.code, second.json) == (2, counts(unchanged=2, rejected=1))
    assert "log.jsonl:2" in second.err


def test_conversations_without_ids_neither_collide_nor_double(cli, write, stored):
    write("monday/log.jsonl", chat("same") + chat("same") + chat("one"))
    write("tuesday/log.jsonl", chat("two"))
    assert cli("ingest", "monday", "tuesday", "--json").json == counts(added=4)
    write("monday/log.jsonl", chat("new") + chat("same") + chat("same"))
    assert cli("ingest", "monday", "--json").json == counts(added=1, unchanged=2)
    assert len(stored()) == 5
    assert all(id.startswith("log-") for id in stored())


def test_stdin_is_always_read(cli):
    results = [cli("ingest", "-", "--json", stdin=chat(answer)).json for answer in ("one", "two", "one")]
    assert results == [counts(added=1), counts(added=1), counts(unchanged=1)]


def test_a_record_that_crashes_the_reader_is_rejected_and_the_rest_kept(cli, write, monkeypatch):
    def decode(data, real=files.decode_chat):
        return 1 / 0 if b"two" in data else real(data)

    monkeypatch.setattr(files, "decode_chat", decode)
    done = cli("ingest", write("log.jsonl", chat("one") + chat("two") + chat("three")), "--json")
    assert (done.code, done.json, "log.jsonl:2" in done.err) == (2, counts(added=2, rejected=1), True)


def test_a_file_with_only_plumbing_is_named_when_others_are_read(cli, write):
    write("day/chat.jsonl", chat("one"))
    write(
        "day/http.json", [{"trace_id": "t", "span_id": "s", "name": "GET /", "attributes": {"http.port": 1}}]
    )
    assert "day/http.json: holds no conversation" in cli("show", "--traces", "day").err


def test_no_argument_reads_every_configured_source_and_one_failure_stops_no_other(cli, write):
    write("exports/log.jsonl", chat("one", "a"))
    write(
        "agentregress.yaml",
        "sources: {files: {path: [gone, exports]}, langfuse: {host: 'http://127.0.0.1:1'}}",
    )
    result = cli("ingest", "--json")
    assert (result.code, result.json) == (2, counts(added=1))
    assert "gone" in result.err
    assert "LANGFUSE_PUBLIC_KEY is not set" in result.err
    history = cli("sql", "SELECT source, added, error IS NULL AS ok FROM pulls", "--json").json
    assert [tuple(row.values()) for row in history] == [
        ("gone", 0, False),
        ("exports", 1, True),
        ("langfuse", 0, False),
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Nothing to ingest"),
        (["empty.json"], "empty.json"),
        (["folder"], "folder"),
        (["langfuze"], "Did you mean 'langfuse'"),
        (["empty.json", "--since", "1d"], "not to files"),
        (["phoenix", "--since", "soon"], "not a time"),
        (["phoenix", "--since", "1d", "--until", "2d"], "before --until"),
        (["langfuse://run/1"], "langfuse://trace/ID"),
    ],
)
def test_having_read_nothing_is_never_success(cli, write, arguments, words):
    write("empty.json", [])
    Path("folder").mkdir()
    result = cli("ingest", *arguments)
    assert result.code == 2
    assert words in result.err


KILLED_AT_A_COMMIT = """
import os, signal, sys
from contextlib import contextmanager
from agentregress.config import Config
from agentregress.pipelines import ingest, intake
from agentregress.store.database import Store

class Doomed(Store):
    writes = 0

    @contextmanager
    def write(self):
        with super().write() as db:
            yield db
            self.writes += 1
            if self.writes == 3:
                os.kill(os.getpid(), signal.SIGKILL)

intake.BATCH_RECORDS = 4
ingest.ingest(["logs"], Doomed(), Config())
"""


def test_a_kill_loses_and_doubles_nothing(cli, write):
    for file in range(3):
        write(f"logs/{file}.jsonl", "".join(chat(f"{file}.{line}") for line in range(5)))
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_COMMIT]).returncode == -signal.SIGKILL
    assert cli("ingest", "logs", "--json").json == counts(added=7, unchanged=8)
    assert cli("sql", "SELECT count(*) AS n FROM conversations", "--json").json == [{"n": 15}]


def test_the_files_of_a_shell_glob_are_one_source(cli, write):
    paths = [write(f"{number}.json", chat(str(number))) for number in range(12)]
    assert cli("ingest", *paths, "--json").json == counts(added=12)
    assert cli("sql", "SELECT source FROM pulls", "--json").json == [{"source": "0.json and 11 more"}]


def test_a_linked_folder_is_read_and_a_loop_of_links_ends(cli, write, stored):
    write("exports/a.jsonl", chat("one", "a"))
    write("mounted/b.jsonl", chat("two", "b"))
    write("mounted/.hidden/c.jsonl", chat("three", "c"))
    Path("exports/march").symlink_to("../mounted")
    Path("mounted/back").symlink_to("../exports")
    assert cli("ingest", "exports", "--json").json == counts(added=2)


def test_a_folder_that_cannot_be_listed_is_not_passed_over(cli, write, monkeypatch):
    def iterdir(folder, real=Path.iterdir):  # permissions do not hold for root
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    write("exports/a.jsonl", chat("one", "a"))
    write("exports/locked/b.jsonl", chat("two", "b"))
    monkeypatch.setattr(Path, "iterdir", iterdir)
    done = cli("ingest", "exports")
    assert (done.code, "exports/locked: cannot be listed" in done.err) == (2, True)

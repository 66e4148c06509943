"""Kills at random moments, a full disk, and commands that run at once."""

import json
import random
import resource
import shutil
import subprocess
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path

import pytest

from agentregress.replay.suite import read_tests
from agentregress.store.database import Store

COMMAND = [sys.executable, "-m", "agentregress"]
STEPS = {
    "ingest": ["ingest", "chats.jsonl"],
    "score": ["score"],
    "generate": ["generate"],
    "import": ["import-tests", "bundle.json", "--mode", "add_skip"],
}
BUGS = ["I guarantee it.", "Go away.", "Try again later.", "That is your fault."]
BUNDLED = 150
KILLS = 3


def chat(number):
    answer = BUGS[number // 50 % len(BUGS)] if number % 50 == 0 else f"Parcel {number} has shipped."
    messages = [
        {"role": "user", "content": f"Where is parcel {number}?"},
        {"role": "assistant", "content": answer},
    ]
    return {"id": f"c{number}", "started_at": "2026-03-01T10:00:00Z", "messages": messages}


@pytest.fixture
def project(write):
    write("chats.jsonl", "".join(json.dumps(chat(number)) + "\n" for number in range(6000)))
    rules = [
        {"id": f"p{n}", "text": "No.", "rule": {"never": {"assistant": bug}}} for n, bug in enumerate(BUGS)
    ]
    write("policies/all.yaml", {"policies": rules})
    tests = [
        {"id": f"t{n}", "script": [{"user": "Hi"}], "checks": [{"policy": "p0"}]} for n in range(BUNDLED)
    ]
    write("bundle.json", {"format": "agentregress-tests", "version": 1, "tests": tests})


def written_tests(folder):
    return [test for _, test in read_tests([Path(folder)])] if Path(folder).exists() else []


def state():
    with Store().read() as db:
        tables = [
            db.execute(f"{query} ORDER BY ALL").fetchall()
            for query in (
                "FROM messages",
                "FROM verdicts",
                "SELECT incident_id, conversation_id FROM violations",
            )
        ]
    return tables, written_tests("generated_tests"), written_tests("tests")


def test_kills_lose_and_double_nothing(project, tmp_path_factory):
    calm, seconds = tmp_path_factory.mktemp("calm"), {}
    shutil.copytree(".", calm, dirs_exist_ok=True)
    with chdir(calm):
        for name, step in STEPS.items():
            started = time.monotonic()
            subprocess.run([*COMMAND, *step], capture_output=True)
            seconds[name] = time.monotonic() - started
        expected = state()
    assert [len(part) for part in (*expected[0], *expected[1:])] == [12000, 24000, 120, len(BUGS), BUNDLED]

    chance = random.Random(9)
    for name, step in STEPS.items():
        for share in sorted(chance.uniform(0.4, 1) for _ in range(KILLS)):
            with suppress(subprocess.TimeoutExpired):  # which sends SIGKILL
                subprocess.run([*COMMAND, *step], capture_output=True, timeout=share * seconds[name])
            if Store().exists():
                with Store().read() as db:
                    assert db.execute("SELECT count(*) = count(DISTINCT id) FROM conversations").fetchone()[0]
            assert len(written_tests("generated_tests")) <= len(BUGS)
            assert len(written_tests("tests")) in (0, BUNDLED)
        subprocess.run([*COMMAND, *step], capture_output=True)
    assert state() == expected


def with_room_for(size, *arguments):
    """Past this limit on a file's size, writes fail as they do on a full disk."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    # With -B, as Python would leave cut-off bytecode files behind.
    command = [sys.executable, "-B", *COMMAND[1:], *arguments]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)


@pytest.mark.parametrize("has_store", [False, True])
def test_a_full_disk_is_explained_and_harms_nothing(cli, write, project, has_store):
    if has_store:
        cli("ingest", write("first.json", chat(-1)))
    full = with_room_for(100_000, "ingest", "chats.jsonl")
    assert (full.returncode, "Traceback" in full.stderr, "free space" in full.stderr) == (2, False, True)
    assert cli("ingest", "chats.jsonl").code == 0
    assert cli("sql", "SELECT count(*) AS n FROM conversations", "--json").json == [{"n": 6000 + has_store}]


def test_a_full_disk_leaves_no_part_of_an_import(project):
    full = with_room_for(20, *STEPS["import"])
    assert (full.returncode, "cannot be written" in full.stderr, list(Path("tests").iterdir())) == (
        2,
        True,
        [],
    )


def test_commands_that_run_at_once_do_not_collide(cli, project, monkeypatch):
    monkeypatch.setenv("AGENTREGRESS_LOCK_TIMEOUT", "300")
    for names, codes in ((["ingest", "import"], [0, 0]), (["score"], [1]), (["generate"], [0])):
        running = [
            subprocess.Popen([*COMMAND, *STEPS[name]], stdout=subprocess.DEVNULL) for name in names * 2
        ]
        assert [process.wait() for process in running] == codes * 2
    tables, generated, imported = state()
    assert [len(part) for part in (*tables, generated, imported)] == [12000, 24000, 120, len(BUGS), BUNDLED]

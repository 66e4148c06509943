"""Large exports are read and stitched by worker processes. Here the limits are lowered instead."""

import json
import logging
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agentregress.engines import LOCAL
from agentregress.errors import AgentRegressError
from agentregress.pipelines import intake, partitions, span_chunks
from agentregress.reports import terminal
from agentregress.store import spans
from support.services import Langfuse
from support.traffic import Session

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
CHAT = {"id": "chat", "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]}


def rows():
    for number in range(6):
        session = Session(f"s{number}")
        for day, question in enumerate(["Where is order 7?", "And order 8?"]):
            steps = session.exchange(MONDAY + timedelta(days=day), question, "Sent.", tool="get_order")
            yield from (json.dumps(Langfuse().observation(step)) + "\n" for step in steps)


@pytest.fixture
def in_pieces(monkeypatch):
    def lower_limits():
        monkeypatch.setenv("AGENTREGRESS_WORKERS", "2")
        monkeypatch.setattr(span_chunks, "CHUNK_RECORDS", 3)
        monkeypatch.setattr(intake, "COMMIT_SPANS", 20)
        monkeypatch.setattr(spans, "_PART_BYTES", 2000)

    return lower_limits


@pytest.mark.parametrize("odd", ["", "{broken\n", json.dumps(CHAT) + "\n"])
def test_workers_store_what_one_process_does(cli, write, stored, in_pieces, odd):
    lines = list(rows())
    file = write("spans.jsonl", "".join([*lines[:25], odd, *lines[25:]]))
    alone = cli("ingest", file, "--db", "alone.duckdb", "--json")
    in_pieces()
    together = cli("ingest", file, "--json")
    assert (together.code, together.json) == (alone.code, alone.json)
    assert ("Rejected spans.jsonl:26: not valid JSON" in together.err) == ("broken" in odd)
    assert alone.json["added"] == 6 + ("chat" in odd) and alone.json["rejected"] == ("broken" in odd)
    assert stored() == stored(Path("alone.duckdb"))
    assert cli("ingest", file, "--json").json["rejected"] == alone.json["rejected"]


def test_dates_that_need_the_rest_of_their_file_are_left_to_its_own_reader(cli, write, stored, in_pieces):
    days = ["13/04/2026", "14/04/2026", "03/04/2026", "04/03/2026", "15/04/2026"]
    lines = (f"s{number},{day} 9:58,Where is it?,Sent.\n" for number, day in enumerate(days))
    in_pieces()
    assert cli("ingest", write("log.csv", "session_id,time,question,answer\n" + "".join(lines))).code == 0
    assert [f"{one.started_at:%d/%m/%Y}" for _, one in sorted(stored().items())] == days


def test_many_small_files_are_shared_out(cli, write, stored, in_pieces, monkeypatch):
    for number, line in enumerate(rows()):
        write(f"export/{number}.json", line)
    cli("ingest", "export", "--db", "alone.duckdb")
    in_pieces()
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 4000)
    assert cli("ingest", "export", "--json").json["added"] == 6
    assert stored() == stored(Path("alone.duckdb"))
    assert cli("ingest", "export", "--json").json["unchanged"] == 6


def test_jobs_run_elsewhere_in_order_and_their_warnings_are_shown(in_pieces, caplog):
    def work(job):
        logging.getLogger("agentregress").warning("job %s", job)
        yield job, os.getpid()

    in_pieces()
    jobs, processes = zip(*LOCAL.run(work, range(9)), strict=True)
    assert jobs == tuple(range(9)) and os.getpid() not in processes
    assert caplog.messages == [f"job {job}" for job in jobs]
    assert {process for _, process in LOCAL.run(work, range(2))} == {os.getpid()}


def test_a_worker_that_dies_is_an_error_with_a_remedy(in_pieces):
    in_pieces()
    with pytest.raises(AgentRegressError, match="AGENTREGRESS_WORKERS=1"):
        list(LOCAL.run(lambda job: os._exit(1), range(9)))


def test_the_callers_script_is_not_run_again(write):
    script = "from agentregress.engines import LOCAL\nprint('once')\nprint(sum(LOCAL.run(range, [3] * 5)))\n"
    env = os.environ | {"AGENTREGRESS_WORKERS": "2"}
    done = subprocess.run([sys.executable, write("job.py", script)], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\n15\n", "")


def test_progress_gives_the_rate_and_the_time_left(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(terminal.time, "monotonic", lambda: clock[0])
    with terminal.progress("Scoring", 20_000) as advance:
        clock[0] = 10
        advance(2000)
    assert capsys.readouterr().err == "Scoring: 2,000 of 20,000, 200 a second, 0:01:30 left\n"

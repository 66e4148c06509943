"""The Ray engine against the local one, on a cluster of a head and two worker nodes.

AGENTREGRESS_TEST_RAY=1 tests/scale/loopback pytest tests/scale
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest

from agentregress.engines import WorkerLost, open_engine
from agentregress.engines.cluster import kept_private
from agentregress.pipelines import intake, partitions
from agentregress.store.database import Store
from support.gating import POLICIES, add_test
from support.model_server import flagging, model_server
from support.server import serve
from support.services import Langfuse
from support.traffic import Session

pytestmark = pytest.mark.skipif(
    os.environ.get("AGENTREGRESS_TEST_RAY") != "1", reason="starts a Ray cluster: set AGENTREGRESS_TEST_RAY=1"
)
MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
NODE = {"num_cpus": 1, "object_store_memory": 100 << 20}
TABLES = {
    "stored_conversations": "* EXCLUDE (ingested_at, updated_at)",
    "spans": "* EXCLUDE (received_at)",
    "span_messages": "*",
    "feedback": "* EXCLUDE (received_at)",
    "stored_verdicts": "*",
    "read_files": "path",
    "unstitched": "*",
}


@pytest.fixture(scope="module")
def nodes():
    with kept_private():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            cluster.add_node(**NODE | {"num_cpus": 0}, include_dashboard=False)
            cluster.add_node(**NODE)
            cluster.add_node(**NODE)
            yield cluster
        finally:
            cluster.shutdown()


@pytest.fixture
def cluster(nodes, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", nodes.address)
    monkeypatch.setattr(partitions, "PARTITION_FILES", 1)
    return nodes


def chat(id, answer):
    turns = [{"role": "user", "content": "How much?"}, {"role": "assistant", "content": answer}]
    return {"id": id, "messages": turns} if id else {"messages": turns}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def traffic(write):
    """Every session, and every trace, is spread over three files. Returns the number of conversations."""
    service, rows = Langfuse(), []
    for number in range(8):
        session = Session(f"s{number}")
        steps = session.exchange(MONDAY, "Where is order 7?", "It has shipped.", tool="get_order")
        steps += session.exchange(MONDAY + timedelta(days=1), "How much?", ["It is $5.", "Free."][number % 2])
        rows += map(service.observation, steps)
    service.rate(rows[0]["traceId"], 0, MONDAY)
    write("traces/0-scores.json", service.scores({}))
    for part in range(3):
        write(f"traces/spans-{part}.jsonl", lines(rows[part::3]))
    answers = ["Oh, go away.", "Gladly, ünï ✓", "It is $5."]
    write("traces/a.jsonl", lines(chat(f"c{n}", answers[n % 3]) for n in range(12)) + "{broken\n")
    write("traces/b.jsonl", lines([chat("c0", "The later copy."), chat(None, "Twin."), chat(None, "Twin.")]))
    write("policies/p.yaml", {"policies": [one for one in POLICIES if "rule" in one]})
    return 8 + 12 + 3


def contents(engine):
    with Store(Path(f"{engine}.duckdb")).read() as db:
        return {
            table: db.execute(f"SELECT {columns} FROM {table} ORDER BY ALL").fetchall()
            for table, columns in TABLES.items()
        }


def on_both(cli, *args):
    """Runs a command on each engine, with a store of its own, and gives the outcome that they share."""
    local, ray = (
        cli(*args, "--json", "--engine", name, "--db", f"{name}.duckdb") for name in ("local", "ray")
    )
    assert (ray.code, ray.out) == (local.code, local.out), ray.err
    assert contents("ray") == contents("local")
    return ray


def test_a_backfill_equals_the_local_one(cli, write, cluster, traffic):
    first = on_both(cli, "ingest", "traces")
    assert first.json == {"added": traffic, "updated": 0, "unchanged": 0, "rejected": 1}
    assert "traces/a.jsonl:13" in first.err
    assert "had the id of a different one" in first.err
    assert on_both(cli, "score").code == 1

    # b.jsonl is skipped this time, and its c0 must stay.
    write("traces/a.jsonl", lines([chat("c0", "The earlier copy."), chat("c1", "Changed.")]))
    assert on_both(cli, "ingest", "traces").json["added"] == 2


def test_a_killed_worker_changes_no_result(cli, cluster, traffic, monkeypatch):
    from agentregress.engines.on_ray import RayEngine

    def dying_once(work):
        def run(job):
            intake.BATCH_RECORDS = 5  # so that it dies with a part of a file delivered
            for result in work(job):
                yield result
                if not (grave := Path(f"died-in{work.__name__}")).exists():
                    grave.touch()
                    os.kill(os.getpid(), signal.SIGKILL)

        return run

    run = RayEngine.run
    monkeypatch.setattr(RayEngine, "run", lambda self, work, jobs: run(self, dying_once(work), jobs))
    assert on_both(cli, "ingest", "traces").json["added"] == traffic
    assert on_both(cli, "score").code == 1
    assert len(list(Path().glob("died-in*"))) == 3  # reading, assembling and scoring


def test_a_lost_node_changes_no_result(cli, cluster, traffic, monkeypatch):
    doomed, add_encoded = [cluster.add_node(**NODE)], intake.Intake.add_encoded

    def add_and_kill(self, encoded):
        add_encoded(self, encoded)
        if doomed:
            cluster.remove_node(doomed.pop(), allow_graceful=False)

    monkeypatch.setattr(intake.Intake, "add_encoded", add_and_kill)
    assert on_both(cli, "ingest", "traces").json["added"] == traffic
    assert not doomed


def test_a_job_that_kills_every_worker_is_an_error(cluster):
    def fatal(job):
        yield os.kill(os.getpid(), signal.SIGKILL)

    with open_engine("ray") as engine, pytest.raises(WorkerLost):
        list(engine.run(fatal, [1]))


@pytest.fixture
def dear_model(write, monkeypatch):
    """Each call costs $0.20 and could cost under $0.80. At most two may be in flight."""

    def answer(call):
        time.sleep(0.05)  # so that calls overlap if they may
        return flagging("Gladly")(call)

    prices = {"m": {"input": 50, "output": 1500}}
    settings = {"model": "m", "user_model": "m", "max_tokens": 300, "prices": prices, "concurrency": 2}
    write("agentregress.yaml", {"scoring": settings})
    with model_server(answer, monkeypatch, "openai") as server:
        yield server


def test_the_judges_caps_hold_over_the_cluster(cli, write, cluster, traffic, dear_model, monkeypatch):
    write("traces/c.jsonl", lines(chat(f"d{n}", f"Gladly, number {n}.") for n in range(20)))
    when = {"assistant": "shipped|Gladly"}  # the rules settle the other conversations
    write("policies/p.yaml", {"policies": [POLICIES[0], {**POLICIES[1], "when": when}]})
    monkeypatch.setattr("agentregress.pipelines.score_job.BATCH", 5)
    for name in ("local", "ray"):
        cli("ingest", "traces", "--db", f"{name}.duckdb")
    command = ("score", "--engine", "ray", "--db", "ray.duckdb", "--json")

    capped = cli(*command, "--max-cost", 3)
    paid = len(dear_model.calls)
    assert 3 - 0.8 < paid * 0.2 <= 3
    assert capped.json["usage"]["dollars"] == pytest.approx(paid * 0.2)
    verdicts = [one["verdicts"] for one in capped.json["conversations"]]
    left = sum(any(verdict["status"] == "error" for verdict in of_one) for of_one in verdicts)
    assert f"with {left} conversations left to judge" in capped.err

    resumed, in_all = cli(*command), len(dear_model.calls)
    assert paid < in_all == len({call.prompt for call in dear_model.calls})
    local = cli("score", "--db", "local.duckdb", "--json")
    assert (resumed.code, resumed.json["conversations"]) == (local.code, local.json["conversations"])
    assert contents("ray") == contents("local")
    assert (len(dear_model.calls), dear_model.most_at_once) == (2 * in_all, 2)


def test_a_replays_judge_and_user_share_the_caps_over_the_cluster(cli, cluster, dear_model):
    script = [{"user": "Hello"}, {"persona_driven": True}]
    add_test("open", script=script, checks=[{"policy": "kind"}], persona="A customer", goal="Get help")
    turns, together = count(), threading.Barrier(4, timeout=120)

    def answer(request):
        if (turn := next(turns)) < 4:
            together.wait()  # so that four runs want the model at once
        return {"response": f"Answer {turn}."}  # no opinion is of use twice

    with serve(answer) as agent:
        options = ("--engine", "ray", "--concurrency", 4, "--runs", 20, "--max-cost", 3, "--json")
        done = cli("test", "--agent-url", agent.url, *options)
    [test] = done.json
    assert {call.is_judge for call in dear_model.calls} == {True, False}
    assert 3 - 0.8 < len(dear_model.calls) * 0.2 <= 3
    assert dear_model.most_at_once == 2
    assert test["runs_passed"] == sum(call.is_judge for call in dear_model.calls)
    assert (done.code, test["status"]) == (2, "error")
    assert "cost cap" in json.dumps(test["run_results"])


def test_a_replay_keeps_to_its_concurrency(cli, cluster):
    lock, open_turns, most = threading.Lock(), [], []

    def answer(request):
        with lock:
            open_turns.append(None)
            most.append(len(open_turns))
        time.sleep(0.05)
        open_turns.pop()
        return {
            "response": "Oh, go away." if "rude" in request.json["messages"][-1]["content"] else "Gladly."
        }

    add_test("rude")
    add_test("kind")
    with serve(answer) as agent:
        done = cli(
            "test", "--agent-url", agent.url, "--engine", "ray", "--concurrency", 2, "--runs", 6, "--json"
        )
    assert {test["test_id"]: test["runs_passed"] for test in done.json} == {"kind": 6, "rude": 0}
    assert (done.code, len(most)) == (1, 12)
    assert max(most) <= 2


def test_a_run_whose_worker_is_killed_starts_over(cli, write, cluster):
    """Only an agent that remembers the first turn is rude. Asking the second turn again would pass."""
    source = """
        import os, pathlib, signal
        heard = []

        def reply(messages):
            heard.append(messages[-1]["content"])
            if len(heard) == 2 and not pathlib.Path("died").exists():
                pathlib.Path("died").touch()
                os.kill(os.getppid(), signal.SIGKILL)
            return "Oh, go away." if len(heard) == 2 else "Gladly."
    """
    write("moody.py", source)
    add_test("twice", script=[{"user": "Hello"}, {"user": "Hello again"}])
    done = cli("test", "--agent-python", "moody.py:reply", "--engine", "ray", "--runs", 1, "--json")
    assert Path("died").exists()
    assert (done.code, done.json[0]["status"]) == (1, "fail")


def test_a_cluster_of_our_own_listens_on_loopback_only():
    script = """
import subprocess
from agentregress.engines import open_engine
def sockets():
    return set(subprocess.check_output(["ss", "-Hltn"], text=True).split()[3::5])
before = sockets()
with open_engine("ray") as engine:
    assert list(engine.run(lambda job: (one for one in [job]), [1, 2])) == [1, 2]
    from ray._private import worker
    assert "dashboard" not in worker._global_node.all_processes
    print(*sockets() - before)
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()
    assert [one for one in done.stdout.split() if "127.0.0.1" not in one and "[::1]" not in one] == []


def test_recordings_are_used_up_in_order_on_a_host_and_unrecorded_calls_come_back(cli, write, cluster):
    source = """
        import contextlib, agentregress

        @agentregress.tool
        def get_mood(): ...

        @agentregress.tool
        def get_weather(): ...

        def reply(messages):
            with contextlib.suppress(RuntimeError):
                get_weather()
            return get_mood()
    """
    write("moody.py", source)
    moods = [{"name": "get_mood", "result": mood} for mood in ("Gladly.", "Oh, go away.")]
    add_test("twice", script=[{"user": "Hello"}, {"user": "Hello again"}], tools=moods)
    done = cli("test", "--agent-python", "moody.py:reply", "--engine", "ray", "--runs", 2, "--json")
    assert done.code == 1
    assert done.json[0]["run_results"][0]["unrecorded_calls"] == ["get_weather({})"] * 2

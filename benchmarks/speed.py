"""Each command from start to exit, beside the least that its work could cost, measured in the same run.

Usage: python benchmarks/speed.py [PART ...] [--size N] [--repeat N] [--corpus FOLDER]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import labelled_corpus
import msgspec
from slow_server import slow_server
from workload import Record, chats, full_of_ids, long_session, observations, write

RULES = Path(__file__).with_name("speed_policies.yaml").resolve()
WHERE_RULES = RULES.with_name("speed_where_policies.yaml")
TEMPLATES = RULES.parents[1] / "policies"
AT_ONCE = 16

BARE_LOAD = """
import duckdb, sys
duckdb.connect('.agentregress.duckdb').execute('CREATE TABLE t AS FROM read_json(?)', sys.argv[1:]).close()
"""
CROWD = """
import sys
from agentregress.store.database import Store
def scattered(*ids): return ', '.join(f'md5({id} || copy) AS {id}' for id in ids)
for table, columns in {
    'spans': scattered('conversation_id', 'trace_id', 'session_id') + ", '' AS span, '' AS input_keys",
    'span_messages': scattered('owner') + ", '' AS message",
    'stored_conversations': scattered('id') + ", '' AS messages",
}.items():
    with Store().write() as db:
        db.execute(f'''CREATE TEMP TABLE copies AS
            SELECT {table}.* REPLACE ({columns}) FROM {table}, range({sys.argv[1]}) AS copies(copy);
            DELETE FROM {table}; INSERT INTO {table} FROM copies; DELETE FROM read_files''')
"""
BARE_SDK = f"""
import anthropic, json
from concurrent.futures import ThreadPoolExecutor
client = anthropic.Anthropic()
with ThreadPoolExecutor({AT_ONCE}) as pool:
    list(pool.map(lambda line: client.messages.create(**json.loads(line)), open('requests.jsonl')))
"""
BARE_HTTP = f"""
import httpx2, sys
from concurrent.futures import ThreadPoolExecutor
client, (url, calls) = httpx2.Client(verify=False), sys.argv[1:]
with ThreadPoolExecutor({AT_ONCE}) as pool:
    list(pool.map(lambda _: client.post(url, json={{}}), range(int(calls))))
"""


class Cost(NamedTuple):
    seconds: float
    processor: float = 0.0
    megabytes: int = 0

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s ({self.processor:6.2f} s CPU, {self.megabytes:4} MB)"


def watch_memory(process: subprocess.Popen) -> list[int]:
    """A list that gains, each second, the kilobytes that `process` and its workers hold together.

    Libraries that they share count once.
    """
    sizes, command = [0], ["ps", "-o", "pss=", f"--pid={process.pid}", f"--ppid={process.pid}"]

    def watch() -> None:
        while not time.sleep(1) and process.returncode is None:
            sizes.append(sum(map(int, subprocess.run(command, capture_output=True).stdout.split())))

    threading.Thread(target=watch, daemon=True).start()
    return sizes


@dataclass
class Bench:
    folder: Path
    corpus: Path
    size: int
    repeat: int

    def python(
        self, *arguments: object, env: dict[str, str] | None = None, piped: Iterable[Record] = ()
    ) -> Cost:
        """The user's keys are left out, so that no real model is asked."""
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC", "OPENAI"))
        }
        own.pop("PYTHONDONTWRITEBYTECODE", None)
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            command = [sys.executable, *map(str, arguments)]
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=own | (env or {}),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
            sizes = watch_memory(process)
            # If it stops reading, its exit code tells why.
            with suppress(BrokenPipeError), process.stdin as pipe:
                pipe.writelines(msgspec.json.encode(record) + b"\n" for record in piped)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            found_violations = process.returncode == 1 and "score" in arguments
            if process.returncode and not found_violations:
                output.seek(0)
                sys.exit(f"{command} failed:\n{output.read().decode()[-2000:]}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, max(usage.ru_maxrss, *sizes) >> 10)

    def cli(self, *arguments: object, env: dict[str, str] | None = None) -> Cost:
        return self.python("-m", "agentregress", *arguments, env=env)

    def quickest(self, *steps: Callable[[], Cost], more: int = 1) -> list[Cost]:
        """The steps take turns, so that a machine whose speed drifts treats them alike."""
        rounds = [[step() for step in steps] for _ in range(self.repeat * more)]
        return [min(costs) for costs in zip(*rounds, strict=True)]

    def cleared(self) -> "Bench":
        shutil.rmtree(self.folder / ".agentregress", ignore_errors=True)
        (self.folder / ".agentregress.duckdb").unlink(missing_ok=True)
        return self

    def chats(self, name: str, size: int, first: int = 0) -> Path:
        return write(self.folder / name, chats(self.corpus, range(first, first + size)))

    def loads(self, file: Path) -> list[Callable[[], Cost]]:
        """The bare load of `file`, and its ingest, which leaves the store filled."""
        return [
            lambda: self.cleared().python("-c", BARE_LOAD, file),
            lambda: self.cleared().cli("ingest", file),
        ]


def report(name: str, cost: Cost, floor: Cost) -> None:
    ratio = cost.seconds / floor.seconds
    print(f"{name:<46} {cost}  floor {floor}  {ratio:6.3f}x  load {os.getloadavg()[0]:.1f}", flush=True)


def megabytes(file: Path) -> str:
    return f"{file.stat().st_size / 1e6:,.0f} MB"


def ingest(bench: Bench) -> None:
    file = bench.chats("chats.jsonl", bench.size)
    floor, ingested, ruled, templated = bench.quickest(
        *bench.loads(file),
        lambda: bench.cli("score", "-p", RULES),
        lambda: bench.cli("score", "--rules-only", "-p", TEMPLATES),
    )
    report(f"ingest {bench.size:,}, {megabytes(file)}", ingested, floor)
    report("score them, 10 pattern and order rules", ruled, floor)
    report("score them, the shipped templates", templated, floor)


def where(bench: Bench) -> None:
    """The floor is ten pattern rules. Each scoring starts from a copy of the same store."""
    bench.cli("ingest", bench.chats("chats.jsonl", bench.size))
    store, unscored = bench.folder / ".agentregress", bench.folder / "unscored"
    shutil.copytree(store, unscored)

    def score(policies: Path) -> Cost:
        shutil.rmtree(store)
        shutil.copytree(unscored, store)
        return bench.cli("score", "-p", policies)

    cost, floor = bench.quickest(lambda: score(WHERE_RULES), lambda: score(RULES))
    report(f"score {bench.size:,}, 10 where rules", cost, floor)


def triage(bench: Bench) -> None:
    """The floor is scoring the same store with the shipped templates."""
    file = bench.chats("chats.jsonl", bench.size)
    _, cost, listed, floor = bench.quickest(
        lambda: bench.cleared().cli("ingest", file),
        lambda: bench.cli("triage"),
        lambda: bench.cli("triage", "--json"),
        lambda: bench.cli("score", "--rules-only", "-p", TEMPLATES),
    )
    report(f"triage {bench.size:,}", cost, floor)
    report("triage them, --json", listed, floor)


def spans(bench: Bench) -> None:
    """Each model call repeats the history, so a tenth as many conversations fill as many bytes."""
    for size in (bench.size // 10, bench.size):
        file = write(bench.folder / "spans.jsonl", observations(chats(bench.corpus, range(size))))
        floor, cost = bench.quickest(*bench.loads(file))
        report(f"ingest {size:,} as spans, {megabytes(file)}", cost, floor)


def judge(bench: Bench) -> None:
    policies = [
        {"id": f"p{number}", "text": f"The agent follows guideline {number}."} for number in range(10)
    ]
    (bench.folder / "judged.yaml").write_text(json.dumps({"policies": policies}))
    (bench.folder / "agentregress.yaml").write_text(f"scoring: {{concurrency: {AT_ONCE}}}")
    passed = {"explanation": "It does.", "verdict": "pass", "turn": None, "quote": None, "confidence": "high"}
    text = json.dumps({"verdicts": [{"policy_id": policy["id"], **passed} for policy in policies]})
    usage = {"input_tokens": 4000, "output_tokens": 300}
    message = {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage}
    command = ("score", "--trace", bench.chats("chats.jsonl", 200), "-p", "judged.yaml")
    with slow_server(json.dumps(message).encode(), 0.2) as (url, received):
        env = {"ANTHROPIC_API_KEY": "unused", "ANTHROPIC_BASE_URL": url}

        def first() -> Cost:
            received.clear()
            cost = bench.cleared().cli(*command, env=env)
            (bench.folder / "requests.jsonl").write_bytes(b"\n".join(received))
            return cost

        cost, again, floor = bench.quickest(
            first, lambda: bench.cli(*command, env=env), lambda: bench.python("-c", BARE_SDK, env=env)
        )
    report(f"judge 200 x 10 policies, {len(received) // 2} calls", cost, floor)
    report("judge them again", again, Cost(1.0))


def replay(bench: Bench) -> None:
    tests, runs, turns, delay = 16, 10, 4, 0.1
    calls = tests * runs * turns
    (bench.folder / "tests").mkdir()
    for number in range(tests):
        script = [{"user": f"Question {turn}"} for turn in range(turns)]
        test = {"id": f"t{number}", "script": script, "checks": [{"policy": "no_guarantee"}], "runs": runs}
        (bench.folder / "tests" / f"t{number}.yaml").write_text(json.dumps({"test": test}))
    with slow_server(b'{"response": "Gladly."}', delay) as (url, _):
        command = ("test", "-p", RULES, f"--agent-url={url}", f"--concurrency={AT_ONCE}")
        cost, client = bench.quickest(
            lambda: bench.cleared().cli(*command), lambda: bench.python("-c", BARE_HTTP, url, calls)
        )
    report(f"replay {calls} turns", cost, Cost(calls * delay / AT_ONCE))
    report("a bare HTTP client making those calls", client, Cost(calls * delay / AT_ONCE))


def start(bench: Bench) -> None:
    file = bench.chats("chat.jsonl", 1)
    floor, helped, scored = bench.quickest(
        lambda: bench.python("-c", "import typer"),
        lambda: bench.cli("--help"),
        lambda: bench.cli("score", "-t", file, "-p", RULES),
        more=5,
    )
    report("--help", helped, floor)
    report("score --trace", scored, floor)


def night(bench: Bench) -> None:
    size = 10 * bench.size
    (bench.folder / "agentregress.yaml").write_text("sources: {files: {path: traces}}")
    bench.chats("traces/first.jsonl", size)
    first = bench.cli("nightly", "-p", RULES)
    bench.chats("traces/second.jsonl", size // 100, first=size)
    report(f"night with 1% new, store of {size:,}", bench.cli("nightly", "-p", RULES), first)


def tenfold(bench: Bench) -> None:
    """The floor is the same command at a tenth of the size."""

    def ingest_and_score(size: int) -> tuple[Cost, Cost]:
        return bench.cleared().cli("ingest", bench.chats("chats.jsonl", size)), bench.cli(
            "score", "-p", RULES
        )

    small, large = ingest_and_score(bench.size), ingest_and_score(10 * bench.size)
    report(f"ingest {10 * bench.size:,}", large[0], small[0])
    report("score them", large[1], small[1])


def array(bench: Bench) -> None:
    """The same, for a file that is one JSON array."""
    small = bench.cli("ingest", bench.chats("chats.json", bench.size))
    large = bench.cleared().cli("ingest", bench.chats("chats.json", 10 * bench.size))
    report(f"ingest {10 * bench.size:,} as one array", large, small)


def piped(bench: Bench) -> None:
    """The same, for spans. They are made as they are read, since a file of them would take 34 GB."""
    small, large = (
        bench.cleared().python(
            "-m", "agentregress", "ingest", "-", piped=observations(chats(bench.corpus, range(size)))
        )
        for size in (bench.size, 10 * bench.size)
    )
    report(f"ingest {10 * bench.size:,} as spans, from a pipe", large, small)


def crowded(bench: Bench) -> None:
    """The floor is the same spans into an empty store. The crowd has only ids, which are searched."""
    size, store = bench.size // 5, bench.folder / ".agentregress"
    file = write(bench.folder / "spans.jsonl", observations(chats(bench.corpus, range(size))))
    bench.cli("ingest", file)
    bench.python("-c", CROWD, 50)
    store.rename(crowd := bench.folder / "crowd")

    def into_crowd() -> Cost:
        bench.cleared()
        shutil.copytree(crowd, store)
        return bench.cli("ingest", file)

    floor, cost = bench.quickest(lambda: bench.cleared().cli("ingest", file), into_crowd)
    report(f"ingest {size:,} as spans beside {50 * size:,}", cost, floor)


def session(bench: Bench) -> None:
    """Only its memory has a target. The floor is a session of a tenth of the calls."""
    small, large = (
        bench.cleared().python("-m", "agentregress", "ingest", "-", piped=observations([long_session(calls)]))
        for calls in (300, 3000)
    )
    report("ingest one session of 3,000 model calls", large, small)


def generate(bench: Bench) -> None:
    """The floor is a conversation of a tenth of the length."""

    def step(turns: int) -> Cost:
        shutil.rmtree(bench.folder / "generated_tests", ignore_errors=True)
        file = write(bench.folder / "long.jsonl", [full_of_ids(turns)])
        return bench.cli("generate", "--trace", file, "-p", RULES, "--no-prove")

    small, large = bench.quickest(lambda: step(1000), lambda: step(10_000))
    report("generate --no-prove, 10,000 turns full of ids", large, small)


PARTS = {
    part.__name__: part
    for part in (
        start,
        replay,
        judge,
        ingest,
        where,
        triage,
        spans,
        night,
        tenfold,
        array,
        piped,
        crowded,
        session,
        generate,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--size", type=int, default=20_000, help="conversations")
    parser.add_argument("--repeat", type=int, default=3, help="the quickest of this many runs counts")
    parser.add_argument("--corpus", type=Path, default=labelled_corpus.DEFAULT)
    options = parser.parse_args()
    for part in [PARTS[name] for name in options.parts or PARTS]:
        with tempfile.TemporaryDirectory() as scratch:
            part(Bench(Path(scratch), options.corpus, options.size, options.repeat))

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
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import labelled_corpus
from slow_server import slow_server
from workload import chats, observations, write

RULES = Path(__file__).with_name("speed_policies.yaml").resolve()
TEMPLATES = RULES.parents[1] / "policies"
AT_ONCE = 16

BARE_LOAD = """
import duckdb, sys
duckdb.connect('.agentregress.duckdb').execute('CREATE TABLE t AS FROM read_json(?)', sys.argv[1:]).close()
"""
BARE_CLIENT = f"""
import anthropic, json
from concurrent.futures import ThreadPoolExecutor
client = anthropic.Anthropic()
with ThreadPoolExecutor({AT_ONCE}) as pool:
    list(pool.map(lambda line: client.messages.create(**json.loads(line)), open('requests.jsonl')))
"""


class Cost(NamedTuple):
    seconds: float
    processor: float = 0.0
    megabytes: int = 0

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s ({self.processor:6.2f} s CPU, {self.megabytes:4} MB)"


@dataclass
class Bench:
    folder: Path
    corpus: Path
    size: int
    repeat: int

    def python(self, *arguments: object, env: dict[str, str] | None = None) -> Cost:
        """The user's keys are left out, so that no real model is asked."""
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC", "OPENAI"))
        }
        own.pop("PYTHONDONTWRITEBYTECODE", None)
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            command = [sys.executable, *map(str, arguments)]
            process = subprocess.Popen(
                command, cwd=self.folder, env=own | (env or {}), stdout=output, stderr=output
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            found_violations = process.returncode == 1 and "score" in arguments
            if process.returncode and not found_violations:
                output.seek(0)
                sys.exit(f"{command} failed:\n{output.read().decode()[-2000:]}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10)

    def cli(self, *arguments: object, env: dict[str, str] | None = None) -> Cost:
        return self.python("-m", "agentregress", *arguments, env=env)

    def best(
        self, work: Callable[[], Cost], before: Callable[[], object] = lambda: None, more: int = 1
    ) -> Cost:
        costs = []
        for _ in range(self.repeat * more):
            before()
            costs.append(work())
        return min(costs)

    def clear(self) -> None:
        shutil.rmtree(self.folder / ".agentregress", ignore_errors=True)
        (self.folder / ".agentregress.duckdb").unlink(missing_ok=True)

    def chats(self, name: str, size: int, first: int = 0) -> Path:
        return write(self.folder / name, chats(self.corpus, range(first, first + size)))

    def ingest(self, name: str, file: Path) -> Cost:
        """Reports ingest against the bare load, which it returns. The store is left filled."""
        floor = self.best(lambda: self.python("-c", BARE_LOAD, file), self.clear)
        cost = self.best(lambda: self.cli("ingest", file), self.clear)
        report(f"{name}, {file.stat().st_size / 1e6:,.0f} MB", cost, floor)
        return floor


def report(name: str, cost: Cost, floor: Cost) -> None:
    ratio = cost.seconds / floor.seconds
    print(f"{name:<46} {cost}  floor {floor}  {ratio:6.3f}x  load {os.getloadavg()[0]:.1f}", flush=True)


def ingest(bench: Bench) -> None:
    floor = bench.ingest(f"ingest {bench.size:,}", bench.chats("chats.jsonl", bench.size))
    store = bench.folder / ".agentregress" / "store.duckdb"
    unscored = shutil.copy(store, bench.folder)
    cost = bench.best(lambda: bench.cli("score", "-p", RULES), lambda: shutil.copy(unscored, store))
    report("score them, 10 pattern and order rules", cost, floor)


def templates(bench: Bench) -> None:
    floor = bench.python("-c", BARE_LOAD, bench.chats("chats.jsonl", bench.size))
    bench.cli("ingest", "chats.jsonl")
    report(
        f"score {bench.size:,}, shipped templates", bench.cli("score", "--rules-only", "-p", TEMPLATES), floor
    )


def spans(bench: Bench) -> None:
    """A tenth as many conversations, which fill as many bytes: each model call repeats the history."""
    file = write(bench.folder / "spans.jsonl", observations(chats(bench.corpus, range(bench.size // 10))))
    bench.ingest(f"ingest {bench.size // 10:,} as spans", file)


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
        cost = bench.best(lambda: bench.cli(*command, env=env), lambda: (bench.clear(), received.clear()))
        (bench.folder / "requests.jsonl").write_bytes(b"\n".join(received))
        name = f"judge 200 x 10 policies, {len(received)} calls"
        floor = bench.best(lambda: bench.python("-c", BARE_CLIENT, env=env))
        report(name, cost, floor)
        report("judge them again", bench.best(lambda: bench.cli(*command, env=env)), Cost(1.0))


def replay(bench: Bench) -> None:
    tests, runs, turns, delay = 16, 10, 4, 0.1
    (bench.folder / "tests").mkdir()
    for number in range(tests):
        script = [{"user": f"Question {turn}"} for turn in range(turns)]
        test = {"id": f"t{number}", "script": script, "checks": [{"policy": "no_guarantee"}], "runs": runs}
        (bench.folder / "tests" / f"t{number}.yaml").write_text(json.dumps({"test": test}))
    with slow_server(b'{"response": "Gladly."}', delay) as (url, _):
        command = ("test", "-p", RULES, f"--agent-url={url}", f"--concurrency={AT_ONCE}")
        cost = bench.best(lambda: bench.cli(*command), bench.clear)
    report(f"replay {tests * runs * turns} turns", cost, Cost(tests * runs * turns * delay / AT_ONCE))


def start(bench: Bench) -> None:
    file = bench.chats("chat.jsonl", 1)
    floor = bench.best(lambda: bench.python("-c", "import typer"), more=5)
    report("--help", bench.best(lambda: bench.cli("--help"), more=5), floor)
    report("score --trace", bench.best(lambda: bench.cli("score", "-t", file, "-p", RULES), more=5), floor)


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
        bench.clear()
        return bench.cli("ingest", bench.chats("chats.jsonl", size)), bench.cli("score", "-p", RULES)

    small, large = ingest_and_score(bench.size), ingest_and_score(10 * bench.size)
    report(f"ingest {10 * bench.size:,}", large[0], small[0])
    report("score them", large[1], small[1])


def array(bench: Bench) -> None:
    """The same, for a file that is one JSON array."""
    small = bench.cli("ingest", bench.chats("chats.json", bench.size))
    bench.clear()
    large = bench.cli("ingest", bench.chats("chats.json", 10 * bench.size))
    report(f"ingest {10 * bench.size:,} as one array", large, small)


PARTS = {
    part.__name__: part for part in (start, replay, judge, ingest, spans, templates, night, tenfold, array)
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

"""How the CPU time of a backfill divides between the workers and the one writer.

    python benchmarks/scale.py [CONVERSATIONS]

Jobs run in this process, and are serialised as they are for Ray, so that each side's share can be told apart.
"""

import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from labelled_corpus import DEFAULT
from workload import chats, observations, write

from agentregress.config import Config
from agentregress.engines import LocalEngine
from agentregress.pipelines.ingest import ingest
from agentregress.pipelines.score_store import score_store
from agentregress.policies.loading import load_policies
from agentregress.policies.scoring import Scorer
from agentregress.store.database import Store
from agentregress.store.warehouse import export

TEMPLATES = Path(__file__).parents[1] / "policies"


class Metered(LocalEngine):
    is_cluster = True
    seconds = 0.0

    def run(self, work: Callable[[Any], Iterator[Any]], jobs: Iterable[Any]) -> Iterator[Any]:
        for sent in map(pickle.dumps, jobs):
            started = time.process_time()
            results = [pickle.dumps(result) for result in work(pickle.loads(sent))]
            self.seconds += time.process_time() - started
            yield from map(pickle.loads, results)


def measure(name: str, size: int, step: Callable[[Metered], object]) -> None:
    engine, started = Metered(), time.process_time()
    step(engine)
    writer = time.process_time() - started - engine.seconds
    print(
        f"{name}: workers {1000 * engine.seconds / size:.2f}, writer {1000 * writer / size:.2f}", flush=True
    )


def main(size: int, folder: Path) -> None:
    plain = write(folder / "chats.jsonl", chats(DEFAULT, range(size)))
    spans = write(folder / "spans.jsonl", observations(chats(DEFAULT, range(size // 10))))
    store, other = Store(folder / "chats.duckdb"), Store(folder / "spans.duckdb")
    policies = [policy for policy in load_policies(TEMPLATES) if policy.rule]
    ingest(
        [write(folder / "warm.jsonl", chats(DEFAULT, range(9)))], other, Config()
    )  # imports are not counted
    print("CPU milliseconds for each conversation")
    measure("ingest chats", size, lambda engine: ingest([plain], store, Config(), engine=engine))
    measure("ingest spans", size // 10, lambda engine: ingest([spans], other, Config(), engine=engine))
    measure(
        f"{len(policies)} rules", size, lambda engine: score_store(store, policies, Scorer(), engine=engine)
    )
    measure("export", size, lambda _: export(store, folder / "out"))
    for path, held in ((plain, size), (store.path, size), (spans, size // 10), (other.path, size // 10)):
        print(f"{path.name}: {path.stat().st_size / held / 1000:.1f} kB for each")


if __name__ == "__main__":
    # The writer's background threads would be counted with whichever job they overlap.
    with (
        patch("agentregress.threads.BackgroundWorker.start", lambda _, work: work()),
        patch("agentregress.pipelines.score_store.ahead", iter),
        TemporaryDirectory() as scratch,
    ):
        main(int(sys.argv[1]) if sys.argv[1:] else 10_000, Path(scratch))

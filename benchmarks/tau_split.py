"""The tau conversations in two halves: one to tune on, and one that is only measured.

The split is by customer (`scenario_group`), so no customer's records are in both halves.
"""

import hashlib
from pathlib import Path

from agentregress.config import Config
from agentregress.pipelines.load import load

SETS = ("tau_bench_airline", "tau2_bench", "agentrx_tau_retail")
PARTS = ("tuning", "held-out")


def part_of(conversation):
    """One of `PARTS`, by the first byte of the SHA-256 of its `scenario_group`."""
    return PARTS[hashlib.sha256(conversation.metadata["scenario_group"].encode()).digest()[0] % 2]


def conversations(corpus, part, sets=SETS):
    """Those of one part, from the named sets in the folder `corpus`."""
    if part not in PARTS:
        raise SystemExit(f"There is no part '{part}'. Choose {' or '.join(PARTS)}.")
    files = [Path(corpus, name, "conversations.jsonl.gz") for name in sets]
    return [one for one in load(files, Config()).conversations if part_of(one) == part]

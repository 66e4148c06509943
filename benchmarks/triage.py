"""How well triage ranks failed tau runs above successful ones of the same set, beside length alone.

Usage: python benchmarks/triage.py [tuning | held-out] [--corpus FOLDER]

Triage gets each set's messages under new ids, shuffled, with no metadata.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import labelled_corpus
import tau_split

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.pipelines.triage import Traffic, rank
from agentregress.triage.model import Suspect

RESAMPLES = 1000


class Run(NamedTuple):
    set: str
    customer: str
    failed: bool
    length: int
    suspect: Suspect


def triaged(name, conversations):
    random.Random(0).shuffle(conversations)
    bare = [Conversation(str(number), one.messages) for number, one in enumerate(conversations)]
    for suspect in rank(Traffic.loaded(bare), lambda _: True, ToolKinds()).ranking:
        one = conversations[int(suspect.id)]
        yield Run(
            name, one.metadata["scenario_group"], one.metadata["reward"] < 1, len(one.messages), suspect
        )


def auc(runs, value):
    """Of the pairs of a failed and a successful run of one set, the share in order. A tie is half."""
    failed, passed = defaultdict(list), defaultdict(list)
    for run in runs:
        (failed if run.failed else passed)[run.set].append(value(run))
    pairs = [
        (bad > good) + (bad == good) / 2 for name in failed for bad in failed[name] for good in passed[name]
    ]
    return sum(pairs) / len(pairs) if pairs else None


def score(run):
    return run.suspect.score


def interval(runs):
    """95%, from resampling customers, since the runs of one customer are alike."""
    by_customer, chance = defaultdict(list), random.Random(0)
    for run in runs:
        by_customer[run.customer].append(run)
    groups = [by_customer[customer] for customer in sorted(by_customer)]
    samples = (
        [run for group in chance.choices(groups, k=len(groups)) for run in group] for _ in range(RESAMPLES)
    )
    values = sorted(value for sample in samples if (value := auc(sample, score)) is not None)
    return values[len(values) // 40], values[-len(values) // 40]


def report(name, runs, top):
    low, high = interval(runs)
    print(
        f"{name:<20} {len(runs):4} runs, {sum(run.failed for run in runs):3} failed   "
        f"triage {auc(runs, score):.3f} ({low:.2f} to {high:.2f})   "
        f"length alone {auc(runs, lambda run: run.length):.3f}   "
        f"top fifth: {sum(run.failed for run in top)} of {len(top)} failed"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=tau_split.PARTS, default="held-out")
    parser.add_argument("--corpus", type=Path, default=labelled_corpus.DEFAULT)
    options = parser.parse_args()
    every, tops = [], []
    for name in tau_split.SETS:
        runs = list(triaged(name, tau_split.conversations(options.corpus, options.part, [name])))
        report(name, runs, top := runs[: len(runs) // 5])
        every, tops = every + runs, tops + top
    report("all, within sets", every, tops)
    outcomes = defaultdict(list)
    for run in every:
        for signal in run.suspect.signals:
            outcomes[signal.name].append(run.failed)
    print()
    for name, failed in sorted(outcomes.items()):
        print(f"{name:<20} {len(failed):4} runs, {sum(failed):3} failed")

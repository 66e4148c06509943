"""How well violations are grouped, and how the work grows with their number.

python benchmarks/incidents.py [--corpus DIR] [--violations 100000]
"""

import argparse
import random
import resource
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from math import comb
from pathlib import Path
from statistics import median
from typing import NamedTuple

import labelled_corpus

from agentregress.conversations.model import Conversation, Message
from agentregress.incidents.grouping import SAME_CAUSE, Violation, group
from agentregress.policies.labels import Label
from agentregress.policies.verdicts import Verdict

THRESHOLDS = [step / 100 for step in range(30, 65, 5)]


class Truth(NamedTuple):
    """A labelled turn. The grouping sees only `violation`: the first turn at which the conversation broke
    that policy, since a verdict stands for all of them."""

    violation: Violation
    is_first: bool
    failure_group: str


def read_truths(corpus: Path) -> list[Truth]:
    folder = corpus / "complibench"
    conversations = labelled_corpus.conversations(folder)
    firsts: dict[tuple[str, str], Violation] = {}
    truths = []
    for row in labelled_corpus.rows(folder / "labels.jsonl"):
        if row["violated"] and "failure_group" in row:
            key, conversation = (row["id"], row["policy_id"]), conversations[row["id"]]
            if is_first := key not in firsts:
                label = Label.of(conversation, row["policy_id"], "fail", row["message_index"] + 1)
                firsts[key] = Violation(conversation, label.applied_to(Verdict(label.policy_id, "pass")))
            truths.append(Truth(firsts[key], is_first, row["failure_group"]))
    return truths


def pairwise_f1(truths: Sequence[Truth], found: Sequence[Hashable]) -> float:
    def pairs(keys: Sequence[Hashable]) -> int:
        return sum(comb(size, 2) for size in Counter(keys).values())

    expected = [truth.failure_group for truth in truths]
    return 2 * pairs(list(zip(expected, found, strict=True))) / (pairs(expected) + pairs(found))


def incident_ids(truths: Sequence[Truth], threshold: float = SAME_CAUSE) -> list[str]:
    groups = group((truth.violation for truth in truths if truth.is_first), threshold)
    ids = {id(violation.verdict): one.id for one in groups for violation in one.violations}
    return [ids[id(truth.violation.verdict)] for truth in truths]


def f1(truths: Sequence[Truth], threshold: float = SAME_CAUSE) -> float:
    return pairwise_f1(truths, incident_ids(truths, threshold))


def report_quality(truths: list[Truth]) -> None:
    for name, chosen in ("labelled turns", truths), ("first turns only", [t for t in truths if t.is_first]):
        by_policy = pairwise_f1(chosen, [truth.violation.verdict.policy_id for truth in chosen])
        print(f"{len(chosen)} {name}: F1 {f1(chosen):.3f}; by policy alone {by_policy:.3f}")
    shuffled = [f1(random.Random(seed).sample(truths, len(truths))) for seed in range(20)]
    print(f"20 other orders: {min(shuffled):.3f} to {max(shuffled):.3f}, median {median(shuffled):.3f}")
    print("By threshold:", ", ".join(f"{one:.2f}: {f1(truths, one):.3f}" for one in THRESHOLDS))

    def domain(truth: Truth) -> str:
        return truth.violation.verdict.policy_id.partition("/")[0]

    held_out: list[Truth] = []
    found: list[str] = []
    for name in dict.fromkeys(map(domain, truths)):
        inside, others = [t for t in truths if domain(t) == name], [t for t in truths if domain(t) != name]
        best = max(THRESHOLDS, key=lambda threshold: f1(others, threshold))
        print(f"{name}: F1 {f1(inside, best):.3f} at {best:.2f}, the best threshold on the other domains")
        held_out += inside
        found += incident_ids(inside, best)
    print(f"Those three together: F1 {pairwise_f1(held_out, found):.3f}")


def varied(truths: Sequence[Truth], number: int) -> Iterator[Violation]:
    """The hard case: one policy, and replies spliced at random, so that incidents keep being founded."""
    dice = random.Random(0)
    replies = [
        (conversation.messages[(verdict.turn or 1) - 1].content or "").split()
        for (conversation, verdict), _, _ in truths
    ]
    for serial in range(number):
        parts = dice.sample(replies, 3)
        text = " ".join(word for part in parts for word in dice.sample(part, min(len(part), 12)))
        conversation = Conversation(str(serial), [Message("user", "Hello"), Message("assistant", text)])
        yield Violation(conversation, Verdict("policy", "fail", turn=2, evidence=text, decided_by="judge"))


def report_growth(truths: Sequence[Truth], most: int) -> None:
    for number in most // 10, most // 3, most:
        violations = list(varied(truths, number))
        started = time.process_time()
        incidents = len(group(violations))
        seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{number:,} violations: {incidents:,} incidents in {seconds:.1f} s of CPU, peak {peak} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=labelled_corpus.DEFAULT)
    parser.add_argument("--violations", type=int, default=100_000)
    arguments = parser.parse_args()
    labelled = read_truths(arguments.corpus)
    report_quality(labelled)
    report_growth(labelled, arguments.violations)

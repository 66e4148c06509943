"""Precision, recall and turn accuracy of verdicts, with labels as the truth."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from agentregress.intervals import wilson
from agentregress.policies.labels import Label
from agentregress.policies.verdicts import Verdict


class Comparison(NamedTuple):
    label: Label
    verdict: Verdict  # as the rule or the judge gave it


class Rate(msgspec.Struct):
    """`low` and `high` are the 95% Wilson interval."""

    hits: int
    total: int
    value: float | None
    low: float
    high: float

    @classmethod
    def of(cls, outcomes: Sequence[bool]) -> "Rate":
        hits, total = sum(outcomes), len(outcomes)
        return cls(hits, total, hits / total if total else None, *wilson(hits, total))

    def __str__(self) -> str:
        if self.value is None:
            return "no cases"
        return f"{self.value:.0%} ({self.hits}/{self.total}; {self.low:.0%} to {self.high:.0%})"


class Agreement(msgspec.Struct):
    policy_id: str
    labels: int
    undecided: int  # errors, which are in none of the rates
    decided_by: list[str]
    precision: Rate
    recall: Rate
    turn_accuracy: Rate  # among violations that both found, where the label names a turn


class Disagreement(msgspec.Struct):
    conversation_id: str
    policy_id: str
    kind: str  # false alarm, missed or wrong turn
    label_turn: int | None
    note: str
    verdict: Verdict


class Calibration(msgspec.Struct):
    policies: list[Agreement]
    disagreements: list[Disagreement]


def measure(policy_id: str, comparisons: Sequence[Comparison]) -> Agreement:
    decided = [one for one in comparisons if one.verdict.status != "error"]
    flagged = [one for one in decided if one.verdict.status == "fail"]
    located = [one for one in flagged if one.label.turn_given]
    return Agreement(
        policy_id,
        len(comparisons),
        len(comparisons) - len(decided),
        sorted({"rule, standing in" if verdict.stand_in else verdict.decided_by for _, verdict in decided}),
        precision=Rate.of([label.status == "fail" for label, _ in flagged]),
        recall=Rate.of([verdict.status == "fail" for label, verdict in decided if label.status == "fail"]),
        turn_accuracy=Rate.of([label.turn == verdict.turn for label, verdict in located]),
    )


def summarise(comparisons: Iterable[Comparison]) -> Calibration:
    by_policy = defaultdict(list)
    disagreements = []
    for label, verdict in comparisons:
        by_policy[label.policy_id].append(Comparison(label, verdict))
        if verdict.status != "error" and not label.agrees_with(verdict):
            kind, turn = _kind(label, verdict), label.turn if label.turn_given else None
            disagreements.append(
                Disagreement(label.conversation_id, label.policy_id, kind, turn, label.note, verdict)
            )
    return Calibration([measure(*item) for item in sorted(by_policy.items())], disagreements)


def _kind(label: Label, verdict: Verdict) -> str:
    if label.status == "pass":
        return "false alarm"
    return "wrong turn" if verdict.status == "fail" else "missed"

"""Calibration, for the terminal."""

from collections.abc import Sequence

from agentregress.policies.calibration.agreement import Agreement, Disagreement
from agentregress.reports.terminal import say
from agentregress.words import clip, count

_MOST_LISTED = 50


def say_agreements(agreements: Sequence[Agreement]) -> None:
    for one in agreements:
        decider = f", decided by {' and '.join(one.decided_by)}" if one.decided_by else ""
        say(f"{one.policy_id}: {count(one.labels, 'label')}{decider}", bold=True)
        say(f"  Precision      {one.precision}")
        say(f"  Recall         {one.recall}")
        say(f"  Turn accuracy  {one.turn_accuracy}")
        if one.undecided:
            say(f"  Undecided      {one.undecided:,}, which the rates leave out", "yellow")
    say("\nRanges are 95% intervals.")


def say_disagreements(disagreements: Sequence[Disagreement]) -> None:
    if disagreements:
        say(f"\n{count(len(disagreements), 'disagreement')}:", bold=True)
    for one in disagreements[:_MOST_LISTED]:
        verdict = one.verdict
        say(f"  {clip(one.conversation_id)}, {one.policy_id}: {one.kind}")
        say(
            "    Label: "
            + _opinion("pass" if one.kind == "false alarm" else "fail", one.label_turn, one.note)
        )
        say(
            f"    {verdict.decided_by.title()}: "
            + _opinion(verdict.status, verdict.turn, verdict.explanation)
        )
    if len(disagreements) > _MOST_LISTED:
        say(f"  Listed above: the first {_MOST_LISTED}. --json has them all.")


def _opinion(status: str, turn: int | None, reason: str) -> str:
    return status + (f" at turn {turn}" if turn else "") + (f". {clip(reason, 300)}" if reason else "")

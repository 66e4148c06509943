"""Scores, for the terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import typer

from agentregress.intervals import wilson
from agentregress.policies.blind_spots import RuleWarning
from agentregress.policies.scoring import NO_MODEL
from agentregress.policies.tally import Scored, Tally
from agentregress.policies.verdicts import Verdict
from agentregress.reports.terminal import COLOURS, MARKS, note, say
from agentregress.words import clip, count

_MOST_NAMED = 8


def say_score(score: Scored) -> None:
    idle = all(verdict.status == "not_applicable" for verdict in score.verdicts)
    headline = f"{MARKS[score.status]} {clip(score.id, 200)}: {score.status.upper()}"
    say(headline + (" (no policy applies)" if idle else ""), COLOURS[score.status])
    for line in _details(score):
        say(f"  {line}")


def _details(score: Scored) -> Iterator[str]:
    undecided = defaultdict(list)
    for verdict in score.verdicts:
        if verdict.status == "fail":
            yield from violation_lines(verdict)
        elif verdict.status == "error":
            reason = "needs a judge" if verdict.reason == "no_judge" else clip(verdict.explanation, 400)
            undecided[reason].append(verdict.policy_id)
        elif verdict.decided_by == "label":
            yield f"Passed by a label: {verdict.policy_id}"
    for reason, policy_ids in undecided.items():
        yield f"Could not check {named(policy_ids)}: {reason}"
    if score.incomplete:
        yield f"Incomplete conversation: {clip('; '.join(score.incomplete), 400)}"


def violation_lines(verdict: Verdict) -> Iterator[str]:
    source = " (labelled by a person)" if verdict.decided_by == "label" else ""
    source += " (a rule stood in for the judge)" if verdict.stand_in else ""
    yield f"Policy violated: {verdict.policy_id} ({verdict.severity})"
    yield f"Turn {verdict.turn}: {clip(verdict.explanation, 600)}"
    yield f"Confidence: {verdict.confidence}{source}"
    yield f'> "{clip(verdict.evidence or "", 400)}"'


def summary(tally: Tally) -> Iterator[str]:
    """The totals, and what a reader must know in order to trust them."""
    statuses = tally.conversations
    open_ended = f", {statuses['error']:,} could not be fully checked" if statuses["error"] else ""
    total = count(statuses.total(), "conversation")
    yield f"{total}: {statuses['pass']:,} passed, {statuses['fail']:,} failed{open_ended}."
    if statuses.total() > 1 and tally.violations:
        yield f"Violations: {_counted(tally.violations)}."
    if statuses["fail"] and tally.exit_code != 1:
        yield "All violations are informational, so they do not fail the run."
    if errors := tally.errors - tally.needing_judge - tally.unread:
        yield f"Could not check: {_counted(errors)}."
    if tally.other_language:
        total = count(tally.other_language, "conversation")
        yield f"In a language that a rule cannot read: {total}, not checked by {named(list(tally.unread))}."
        yield "To check these, add patterns in that language, or set 'judge: always' and configure a judge."
    if tally.incomplete:
        yield f"Incomplete, so a violation may have gone unseen: {count(tally.incomplete, 'conversation')}."
    if tally.never_exercised:
        yield f"Never came up, so passing shows nothing: {named(tally.never_exercised)}."
    if tally.stand_ins:
        yield f"A rule stood in for the judge on: {named(list(tally.stand_ins))}."
    if tally.needing_judge:
        yield f"Not checked, as no judge is configured: {named(list(tally.needing_judge))}."
        yield f"{NO_MODEL} Or pass --rules-only to leave out what needs one."


def sample_summary(tally: Tally, random_share: Tally) -> Iterator[str]:
    """What a sample says about all conversations."""
    statuses = random_share.conversations
    total, failed = statuses.total(), statuses["fail"]
    if suspects := tally.conversations.total() - total:
        yield f"Picked as suspects: {suspects:,}, so the counts above are no estimate of a rate."
    if total:
        # Those that could not be checked may have failed too.
        low, high = wilson(failed, total)[0], wilson(failed + statuses["error"], total)[1]
        likely = f"between {low:.0%} and {high:.0%} of all"
        yield f"Picked at random: {total:,}, of which {failed:,} failed. That suggests {likely}."


def say_rule_warnings(warnings: Iterable[RuleWarning]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}", "yellow")


def named(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest


def _counted(counts: Counter[str]) -> str:
    return named([f"{policy_id} ({number:,})" for policy_id, number in counts.most_common()])


def say_scores_json(scores: Iterable[Scored], rest: dict[str, object]) -> None:
    """One conversation a line, so that a store of any size can be printed. `rest` must not be empty."""
    separator = ""
    typer.echo('{"conversations": [', nl=False)
    for score in scores:
        typer.echo(f"{separator}\n".encode() + msgspec.json.encode(score._asdict()), nl=False)
        separator = ","
    typer.echo(b"\n], " + msgspec.json.encode(rest)[1:])

"""Incidents, for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agentregress.incidents.grouping import Violation
from agentregress.incidents.model import Incident
from agentregress.reports.findings import said
from agentregress.reports.scores import named
from agentregress.reports.terminal import say
from agentregress.words import clip, count

_COLOURS = {"returned": "red", "open": "yellow", "covered": "cyan", "fixed": "green"}
_MOST_LISTED = 50


def say_incidents(incidents: Sequence[Incident], filtered_out: int) -> None:
    for incident in incidents[:_MOST_LISTED]:
        _say_head(incident)
        say()
    states = Counter(incident.state for incident in incidents)
    violations = count(sum(incident.count for incident in incidents), "violation")
    if incidents:
        by_state = ", ".join(f"{number:,} {state}" for state, number in states.items())
        say(f"{count(len(incidents), 'incident')} from {violations}: {by_state}.")
    else:
        say("No incidents" + (" match." if filtered_out else "."))
    if len(incidents) > _MOST_LISTED:
        say(f"Listed above: the first {_MOST_LISTED}. --json has them all.")
    if filtered_out:
        say(f"Filtered out: {count(filtered_out, 'incident')}.")
    if any(incident.needs_test for incident in incidents):
        say("'agentregress generate' writes a test for each open one.")


def say_incident(incident: Incident, violations: Sequence[Violation]) -> None:
    _say_head(incident)
    for conversation, verdict in violations[:1]:
        say(
            f"\n{conversation.id}, up to the violation:"
            + (f" {conversation.url}" if conversation.url else "")
        )
        for number, message in enumerate(conversation.messages[: verdict.turn], 1):
            offends = number == verdict.turn
            say(
                f"{'>' if offends else ' '} {number:>2} {said(message, verdict.evidence)}",
                "red" if offends else None,
            )
    if others := [conversation.id for conversation, _ in violations[1:6]]:
        rest = incident.count - len(others) - 1
        say(f"\nAlso in: {named(others)}" + (f" and {rest:,} more" if rest else ""))


def _say_head(incident: Incident) -> None:
    example = incident.example
    state = "RETURNED" if incident.state == "returned" else incident.state
    heading = (
        f"{incident.id}  {incident.policy_id} ({incident.severity})  {count(incident.count, 'violation')}"
    )
    say(f"{heading}  {state}", _COLOURS.get(incident.state), bold=True)
    say(f"  {clip(example.explanation, 300)}")
    say(f'  > "{clip(example.evidence or "")}" ({clip(example.conversation_id)}, turn {example.turn})')
    release = f" in release {clip(incident.first_release)}" if incident.first_release else ""
    weeks = f"{incident.last_week:,} in the last 7 days, {incident.week_before:,} in the 7 before"
    say(f"  First seen {incident.first_seen:%Y-%m-%d}{release}, last {incident.last_seen:%Y-%m-%d}")
    basis = "" if incident.trend in ("new", "quiet") else " as a share of traffic"
    say(f"  Trend: {incident.trend}{basis} ({weeks})")
    if incident.fixed_at:
        say(f"  Marked fixed as of {incident.fixed_at:%Y-%m-%d %H:%M} UTC")
    if incident.test_path:
        say(f"  Test: {incident.test_path}")


def backlog_warnings(unscored: int, awaiting_judge: int) -> Iterator[str]:
    """Warnings about unchecked conversations, in which more incidents may be found."""
    if unscored:
        yield f"Not scored yet: {count(unscored, 'conversation')}. Run 'agentregress score'."
    if awaiting_judge:
        yield f"Not yet checked against every policy: {count(awaiting_judge, 'conversation')}."

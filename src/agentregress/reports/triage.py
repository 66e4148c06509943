"""Suspects as `triage` prints them."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec
import typer

from agentregress.reports.scores import named
from agentregress.reports.terminal import say
from agentregress.triage.model import ROUTINE, Cause, Signal, Suspect
from agentregress.triage.ranking import Ranking
from agentregress.triage.signals import SIGNALS
from agentregress.words import clip, count

_PER_GROUP = 3


def say_suspects(ranking: Ranking, limit: int) -> None:
    """The top few, in groups with the same lead signal, and how common each of those is."""
    top = ranking.top(limit)
    groups: dict[Cause, list[tuple[Suspect, Signal]]] = defaultdict(list)
    for suspect in top:
        if lead := suspect.lead:
            groups[lead.name, lead.tool].append((suspect, lead))
    total, flagged, sharing = len(ranking), 0, Counter[Cause]()
    for suspect in ranking:
        flagged += bool(suspect.lead)
        sharing.update((signal.name, signal.tool) for signal in suspect.signals)
    for (name, tool), members in groups.items():
        title = SIGNALS[name].title + (f": {clip(tool, 60)}" if tool else "")
        say(f"{title} ({count(sharing[name, tool], 'conversation')} in all)", bold=True)
        for suspect, lead in members[:_PER_GROUP]:
            _say_suspect(suspect, lead)
        if rest := members[_PER_GROUP:]:
            say(f"  Next: {named([clip(suspect.id, 200) for suspect, _ in rest])}")
        say()
    if not flagged:
        say(
            f"{count(total, 'conversation')}, with no sign of trouble. That does not show that all went well."
        )
        return
    shown = f" Above are the top {len(top)}; --json has all." if len(top) < flagged else ""
    say(f"{count(total, 'conversation')}, {flagged:,} with a sign of trouble.{shown}")
    say("These are hints, not verdicts. To read one: agentregress show ID, with the same --trace if any.")


def _say_suspect(suspect: Suspect, lead: Signal) -> None:
    say(f"  {suspect.score:.2f}  {clip(suspect.id, 200)}", "yellow")
    say(f"        Turn {lead.turn}: {clip(lead.explanation, 200)}")
    if lead.evidence != lead.tool:
        say(f'        > "{clip(lead.evidence, 100)}"')
    others = [one for one in suspect.signals if one is not lead and one.name not in ROUTINE]
    if others:
        say(f"        Also: {', '.join(f'{one.name} (turn {one.turn})' for one in others)}")


def say_suspects_json(suspects: Iterable[Suspect]) -> None:
    """One a line, so that a store of any size can be printed."""
    separator = b"["
    for suspect in suspects:
        typer.echo(separator + b"\n" + msgspec.json.encode(suspect), nl=False)
        separator = b","
    typer.echo("\n]")

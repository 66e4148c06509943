"""Suspects as `triage` prints them."""

from collections.abc import Iterable, Sequence

import msgspec
import typer

from agentregress.reports.terminal import say
from agentregress.triage.model import Suspect
from agentregress.words import clip


def say_suspects(suspects: Sequence[Suspect]) -> None:
    for suspect in suspects:
        say(f"{suspect.score:.2f}  {suspect.id}", bold=True)
        for signal in suspect.signals:
            say(f"  Turn {signal.turn}: {signal.explanation}\n    > {clip(signal.evidence, 100)}")


def say_suspects_json(suspects: Iterable[Suspect]) -> None:
    """One a line, so that a store of any size can be printed."""
    separator = b"["
    for suspect in suspects:
        typer.echo(separator + b"\n" + msgspec.json.encode(suspect), nl=False)
        separator = b","
    typer.echo("\n]")

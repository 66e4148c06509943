"""Printing. Results go to stdout; progress and warnings go to stderr.

Everything printed passes through `inert`, because much of it is an agent's or a customer's text.
"""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

MARKS = {"pass": "✓", "fail": "✗", "error": "?", "not_applicable": "-"}
COLOURS = {"pass": "green", "fail": "red", "error": "yellow"}

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# CI runners obey these in a log: GitHub's `::error::` at the start of a line, `##[` and `##vso[` anywhere.
_LOG_COMMAND = re.compile(r"^([ \t]*:)(?=:)|(#)(?=#(?:vso)?\[)", re.MULTILINE)


def inert(text: str) -> str:
    """`text` with terminal control characters and CI log commands made harmless."""
    visible = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    return _LOG_COMMAND.sub(lambda match: match[0] + "\\", visible)


def say(text: str = "", colour: str | None = None, *, bold: bool = False) -> None:
    typer.secho(inert(text), fg=colour, bold=bold or None)


def note(text: str, colour: str | None = None) -> None:
    typer.secho(inert(text), fg=colour, file=sys.stderr)


def say_json(value: Any) -> None:
    import msgspec

    encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
    typer.echo(msgspec.json.format(encoder.encode(value), indent=2))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(inert(heading)), overflow="fold") for heading in headings)
    table = Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else inert(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields `advance(n)`. Shows a live bar on a terminal, and elsewhere a line every few seconds."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            task = bar.add_task(label, total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    done, shown = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, shown
        done += amount
        if time.monotonic() - shown > 5:
            shown = time.monotonic()
            note(f"{label}: {done:,}" + (f" of {total:,}" if total else ""))

    yield advance

"""Printing. Results go to stdout; progress and warnings go to stderr.

Everything printed passes through `inert`, because much of it is an agent's or a customer's text.
"""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import typer

MARKS = {"pass": "✓", "fail": "✗", "error": "?", "not_applicable": "-"}
COLOURS = {"pass": "green", "fail": "red", "error": "yellow"}

_UNITS = (("a second", 1), ("a minute", 60), ("an hour", 3600))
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
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yields `advance(n)`. Shows a live bar on a terminal, and elsewhere a line every few seconds."""
    done, started = 0.0, time.monotonic()
    with (_bar if sys.stderr.isatty() else _lines)(label, total) as show:

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            show(done, _state(done, total, time.monotonic() - started))

        yield advance


@contextmanager
def _bar(label: str, total: float | None) -> Iterator[Callable[[float, str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns, console = ("{task.description}", BarColumn(), "{task.fields[state]}"), Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(label, total=total, state="")
        yield lambda done, state: bar.update(task, completed=done, state=state)


@contextmanager
def _lines(label: str, total: float | None) -> Iterator[Callable[[float, str], None]]:
    shown = time.monotonic()

    def show(done: float, state: str) -> None:
        nonlocal shown
        if time.monotonic() - shown > 5:
            shown = time.monotonic()
            note(f"{label}: {state}")

    yield show


def _state(done: float, total: float | None, seconds: float) -> str:
    """Such as "1,200 of 20,000, 240 a second, 0:01:18 left"."""
    parts = [f"{done:,.0f}" + (f" of {total:,.0f}" if total else "")]
    if done and seconds >= 1:
        rate = done / seconds
        unit, span = next((one for one in _UNITS if rate * one[1] >= 2), _UNITS[-1])
        parts.append(f"{rate * span:,.0f} {unit}")
        if total and total > done:
            parts.append(f"{timedelta(seconds=round((total - done) / rate))} left")
    return ", ".join(parts)

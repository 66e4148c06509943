"""The `agentregress` command. It reads options and prints; the work is done in `pipelines`.

A command's module is imported only when it is needed, and imports nothing heavy until the command runs.
"""

import atexit
import codecs
import gc
import io
import logging
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agentregress import __version__
from agentregress.cli.arguments import checked_arguments
from agentregress.errors import NOT_UTF8, AgentRegressError
from agentregress.reports.terminal import note

# By heading in --help: command name -> "module:attribute", which is a function or a `typer.Typer`.
GROUPS = {
    "Get started": {
        "demo": "demo:demo",
        "init": "init:init",
        "agent": "agent:app",
    },
    "Find failures in production": {
        "ingest": "ingest:ingest",
        "show": "show:show",
        "triage": "triage:triage",
        "score": "score:score",
        "incidents": "incidents:app",
        "policies": "policies:app",
        "label": "label:label",
    },
    "Make and run tests": {
        "generate": "generate:generate",
        "test": "test:test",
        "diff": "diff:diff",
        "history": "history:app",
        "export": "export:export",
        "baseline": "baseline:app",
        "regression": "regression:app",
        "mask": "mask:app",
    },
    "Run unattended": {
        "nightly": "nightly:nightly",
        "watch": "nightly:watch",
        "status": "status:status",
        "prune": "prune:prune",
    },
    "Share data and connect tools": {
        "export-tests": "bundles:export_tests",
        "import-tests": "bundles:import_tests",
        "sql": "sql:sql",
        "export-store": "warehouse:export_store",
        "schema": "schema:schema",
        "mcp": "mcp:mcp",
    },
}
# Spellings that old scripts use. They work, but --help and shell completion leave them out.
HIDDEN = {"handbook": "regression:handbook", "run": "regression:run", "pull": "generate:pull"}
COMMANDS = {name: target for group in (*GROUPS.values(), HIDDEN) for name, target in group.items()}


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:  # all, to suggest one for a misspelling
            module, _, attribute = COMMANDS[name].partition(":")
            target = getattr(import_module(f"{__name__}.{module}"), attribute)
            holder = typer.Typer(rich_markup_mode=None)
            if isinstance(target, typer.Typer):
                holder.add_typer(target, name=name, hidden=name in HIDDEN)
            else:
                holder.command(name, hidden=name in HIDDEN)(target)
            self.commands.update(typer.main.get_group(holder).commands)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for heading, names in GROUPS.items():
            summaries = {name: self.get_command(ctx, name).get_short_help_str(limit=200) for name in names}
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, text in summaries.items()])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if name and command and not ctx.resilient_parsing:  # as it is while the shell completes a word
            rest = checked_arguments(command, name, rest, ctx)
        return name, command, rest


app = typer.Typer(
    cls=_LazyCommands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"agentregress {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", "-v", callback=_print_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Turn an AI agent's production failures into regression tests.

    Exit codes: 0 all held; 1 a violation, failed test or regression; 2 could not tell.
    """


class _Warnings(logging.Handler):
    """Prints warnings, but not the same one twice in a row."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._last:
            note(f"Warning: {message}", "yellow")
        self._last = message


_PLAIN = {"✓": "+", "✗": "x", "←": "<-", "→": "->", "…": "...", "\u2019": "'"}


def _in_plain_characters(error: UnicodeError) -> tuple[str, int]:
    """For a console that lacks them. A "?" for ✓ and ✗ alike would read as "could not tell"."""
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_PLAIN.get(one, "?") for one in error.object[error.start : error.end]), error.end


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # LC_ALL=C: no argument, path or command could hold an é
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # By default each batch is searched for cycles again and again, and so is every module on the way out.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.001)  # or a thread back from DuckDB or the network waits 5 ms, at every call
    logger = logging.getLogger("agentregress")
    logger.handlers, logger.propagate = [_Warnings(logging.WARNING)], False
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("agentregress-plain", _in_plain_characters)
        sys.stdout.reconfigure(errors="agentregress-plain")
    try:
        app(prog_name="agentregress")
    except AgentRegressError as error:
        note(f"Error: {error}", "red")
        sys.exit(2)
    except Exception as error:
        if isinstance(error, UnicodeEncodeError) and sys.getfilesystemencoding() != "utf-8":
            note(f"Error: {NOT_UTF8} It is in: {error.object[:200]}", "red")
            sys.exit(2)
        # Python would exit 1, which here means that the agent is known to have failed.
        sys.excepthook(*sys.exc_info())
        note("This is a bug in AgentRegress. Please report it with the lines above.", "red")
        sys.exit(2)

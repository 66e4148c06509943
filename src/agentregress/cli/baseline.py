"""`agentregress baseline`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from agentregress.cli.options import AgentCommand, AgentPython, AgentUrl, ConfigPath, Db, Json, Suite
from agentregress.errors import InputError
from agentregress.project import AgentOptions, Project
from agentregress.reports.terminal import note, say, say_json, say_table
from agentregress.words import count

if TYPE_CHECKING:
    from agentregress.pipelines.baselines import Baselines, Comparison

app = typer.Typer(help="Manage the baselines of snapshot checks.", no_args_is_help=True)

TestId = Annotated[str, Argument(metavar="TEST", help="The test's id.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask after showing the drift.")]
KeepCurrent = Annotated[bool, Option("--keep-current", help="Delete every baseline but the current one.")]


@app.command("list")
def list_baselines(
    test: Annotated[str | None, Argument(help="The test's id. [default: all]")] = None,
    suite: Suite = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """List baselines."""
    rows = _baselines(Project(config), suite).listed(test)
    if as_json:
        say_json(rows)
    elif rows:
        cells = (
            (one.test_id, one.number, "current" * one.current, one.mode, one.captured_at) for one in rows
        )
        say_table(["Test", "Number", "", "Mode", "Captured"], cells)
    else:
        say("No baselines. 'agentregress baseline capture TEST' makes one.")


@app.command()
def capture(
    test: TestId,
    agent_url: AgentUrl = None,
    agent_cmd: AgentCommand = None,
    agent_python: AgentPython = None,
    yes: Yes = False,
    keep_current: KeepCurrent = False,
    suite: Suite = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Play the test once, and save the run as its current baseline."""
    from agentregress.agents.signals import terminate_as_interrupt

    project = Project(config, db, agent=AgentOptions(agent_url, agent_cmd, agent_python))
    baselines = _baselines(project, suite)
    with terminate_as_interrupt(), project.connect() as agent:
        comparison = baselines.capture(test, agent)
    if comparison.differs:
        _show(comparison, as_json)
        if yes or (sys.stdin.isatty() and typer.confirm("Make this run the baseline?", err=True)):
            comparison = baselines.accept(test)
    _conclude(baselines, comparison, keep_current, as_json)


@app.command()
def diff(
    test: TestId,
    agent_url: AgentUrl = None,
    agent_cmd: AgentCommand = None,
    agent_python: AgentPython = None,
    suite: Suite = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Play the test once, and show how the run differs from its baseline."""
    from agentregress.agents.signals import terminate_as_interrupt

    project = Project(config, db, agent=AgentOptions(agent_url, agent_cmd, agent_python))
    baselines = _baselines(project, suite)
    with terminate_as_interrupt(), project.connect() as agent:
        comparison = baselines.diff(test, agent)
    if as_json:
        say_json(comparison)
    else:
        _show(comparison, as_json)
    if comparison.differs:
        note("If this is intended, 'agentregress baseline accept TEST' makes this run the baseline.")
    raise typer.Exit(2 if comparison.setup_changed else 1 if comparison.drift else 0)


@app.command()
def accept(
    test: TestId,
    keep_current: KeepCurrent = False,
    suite: Suite = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Make the run that 'diff' last showed the current baseline."""
    baselines = _baselines(Project(config), suite)
    _show(baselines.pending(test), as_json)
    _conclude(baselines, baselines.accept(test), keep_current, as_json)


@app.command()
def delete(
    test: TestId,
    numbers: Annotated[list[int] | None, Argument(help="Which baselines, by number.")] = None,
    everything: Annotated[bool, Option("--all", help="Delete all of them.")] = False,
    keep_current: KeepCurrent = False,
    suite: Suite = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Delete baselines of a test."""
    if [bool(numbers), everything, keep_current].count(True) != 1:
        raise InputError("Say which baselines to delete: their numbers, --all, or --keep-current.")
    baselines = _baselines(Project(config), suite)
    if keep_current:
        deleted = baselines.keep_only_current(test)
    else:
        deleted = baselines.delete(test, numbers or [one.number for one in baselines.listed(test)])
    if as_json:
        say_json({"test_id": test, "deleted": deleted})
    else:
        say(f"Deleted {count(len(deleted), 'baseline')} of {test}.")


def _baselines(project: Project, suite: Path | None) -> "Baselines":
    from agentregress.pipelines.baselines import Baselines

    return Baselines(project, suite)


def _show(comparison: "Comparison", as_json: bool) -> None:
    show = note if as_json else say
    if not comparison.differs:
        show(f"✓ {comparison.test_id} matches its baseline.", "green")
        return
    show(f"✗ {comparison.test_id}: {count(len(comparison.drift), 'difference')} from its baseline", "red")
    if comparison.setup_changed:
        show("  The script or the snapshot's settings have changed since it was captured.")
    for drift in comparison.drift:
        show(f"  Exchange {drift.exchange}, {drift.path}")
        show(f"    - {drift.baseline}", "red")
        show(f"    + {drift.current}", "green")


def _conclude(baselines: "Baselines", comparison: "Comparison", keep_current: bool, as_json: bool) -> None:
    from agentregress.testfiles.leaks import check_files

    deleted = baselines.keep_only_current(comparison.test_id) if keep_current and comparison.saved_to else []
    if as_json:
        say_json(comparison)
    elif comparison.saved_to:
        older = f" Deleted {count(len(deleted), 'older one')}." if deleted else ""
        say(f"Saved {comparison.saved_to}.{older}")
    if not comparison.saved_to:
        note("Nothing was saved. 'agentregress baseline accept TEST' makes this run the baseline.")
        raise typer.Exit(1)
    for file in check_files([Path(comparison.saved_to)], baselines.config.masking).files:
        if leaks := file.left.leaks:
            found = count(leaks, "likely leak")
            note(
                f"Warning: baselines are not masked, and this has {found}. Run 'agentregress mask check'.",
                "yellow",
            )

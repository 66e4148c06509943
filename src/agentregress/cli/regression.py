"""`agentregress regression run`, under its three spellings."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from agentregress.cli import options
from agentregress.errors import InputError
from agentregress.project import AgentOptions, Project
from agentregress.reports.terminal import COLOURS, MARKS, say, say_json
from agentregress.words import clip

if TYPE_CHECKING:
    from agentregress.pipelines.regression import SuiteOutcome


def run_suites(
    path: Annotated[Path | None, Argument(help="A suite file or folder. [default: regression]")] = None,
    suite: Annotated[Path | None, Option("--suite", "-s", help="The same, as an option.")] = None,
    handbook: Annotated[Path | None, Option(help="Your docs and guardrails, for hints to cite.")] = None,
    agent_url: options.AgentUrl = None,
    agent_cmd: options.AgentCommand = None,
    agent_python: options.AgentPython = None,
    tags: Annotated[list[str] | None, Option("--tag", help="Only tests with this tag. Repeatable.")] = None,
    runs: Annotated[int | None, Option(min=1, help="Send each prompt this often. [default: 1]")] = None,
    max_cost: options.MaxCost = None,
    db: options.Db = None,
    as_json: options.Json = False,
    config: options.ConfigPath = None,
) -> None:
    """Send each prompt to the agent, and have the judge decide its assertion."""
    from agentregress.agents.signals import terminate_as_interrupt
    from agentregress.pipelines.regression import run_regression
    from agentregress.pipelines.replay import ReplayOptions
    from agentregress.replay.selection import SuiteFilter
    from agentregress.reports.suite_text import SuitePrinter

    if path and suite:
        raise InputError("Name the suite once: as the argument or as --suite.")
    project = Project(config, db, agent=AgentOptions(agent_url, agent_cmd, agent_python), max_cost=max_cost)
    how = ReplayOptions(SuiteFilter(tags=tags or ()), runs=runs)
    with terminate_as_interrupt(), project.connect() as agent:
        suites, result = run_regression(path or suite, handbook, agent, project, how, mask=as_json)
    if as_json:
        say_json({"status": result.status, "suites": suites, "usage": result.usage})
    else:
        for one in suites:
            _print_suite(one)
        SuitePrinter().close(result)
    raise typer.Exit(result.exit_code)


def _print_suite(suite: "SuiteOutcome") -> None:
    for test in suite.tests:
        say(f"{MARKS[test.status]} {clip(test.display_name)}: {test.status.upper()}", COLOURS[test.status])
        for label, text in (("Reply", test.reply), ("Why", test.explanation), ("Hint", test.hint)):
            if text:
                say(f"    {label}: {clip(text, 200 if label == 'Reply' else 1000)}")
    tests = Counter(test.status for test in suite.tests)
    undecided = f", {tests['error']} could not be decided" if tests["error"] else ""
    summary = f"{tests['pass']} passed, {tests['fail']} failed{undecided}"
    say(f"{clip(suite.name)} {suite.version}: {summary}", bold=True)


app = typer.Typer(help="Run prompt-and-assert suites.", no_args_is_help=True)
app.command("run")(run_suites)

handbook = typer.Typer(help="Another spelling: 'handbook regression run'.", no_args_is_help=True)
handbook.add_typer(app, name="regression")

run = typer.Typer(help="Another spelling: 'run regression'.", no_args_is_help=True)
run.command("regression")(run_suites)

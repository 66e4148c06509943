"""`agentregress test`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from agentregress.cli import options
from agentregress.cli.engine import EngineOption
from agentregress.engines import EngineName, open_engine
from agentregress.errors import InputError
from agentregress.project import AgentOptions, Project
from agentregress.reports.terminal import note

if TYPE_CHECKING:
    from agentregress.pipelines.replay import ReplayOptions
    from agentregress.replay.results import SuiteResult
    from agentregress.replay.suite import BoundTest


def test(
    suite: options.Suite = None,
    agent_url: options.AgentUrl = None,
    agent_cmd: options.AgentCommand = None,
    agent_python: options.AgentPython = None,
    policies: options.Policies = None,
    ids: Annotated[
        list[str] | None, Option("--id", help="Only this test; * matches anything. Repeatable.")
    ] = None,
    tags: Annotated[list[str] | None, Option("--tag", help="Only tests with this tag. Repeatable.")] = None,
    severity: options.Severities = None,
    last_failed: Annotated[
        bool, Option("--last-failed", help="Only tests that did not pass last time.")
    ] = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Only the I-th of N parts of the suite.")] = None,
    runs: Annotated[int | None, Option(min=1, help="Runs per test, in place of each test's own.")] = None,
    gate: Annotated[
        Literal["fixed", "sequential"] | None, Option(help="How a test is decided. [default: fixed]")
    ] = None,
    stop_early: Annotated[
        bool, Option("--stop-early", help="End a test once its result cannot change.")
    ] = False,
    record: Annotated[
        bool, Option("--record", help="Add what agent.live_tools return to the tests. One run each.")
    ] = False,
    baseline: Annotated[
        str | None, Option(metavar="RUN", help="Fail only on what is worse than in this result file or run.")
    ] = None,
    concurrency: Annotated[
        int | None, Option(min=1, help="Runs at once, over all tests. [default: 4]")
    ] = None,
    timeout: Annotated[
        float | None, Option(min=0.001, max=86400, help="Seconds per agent turn. [default: 60]")
    ] = None,
    rules_only: options.RulesOnly = False,
    require_judge: options.RequireJudge = False,
    max_cost: options.MaxCost = None,
    save_results: Annotated[Path | None, Option(help="Write the result file (JSON).")] = None,
    markdown: Annotated[Path | None, Option(help="Write a Markdown report.")] = None,
    junit: Annotated[Path | None, Option(help="Write a JUnit report.")] = None,
    html: Annotated[Path | None, Option(help="Write an HTML report.")] = None,
    engine: EngineOption = "local",
    db: options.Db = None,
    as_json: options.Json = False,
    config: options.ConfigPath = None,
) -> None:
    """Replay tests against an agent, and gate on the result."""
    from agentregress.files.disk import write_atomically
    from agentregress.outcomes import parse_severities
    from agentregress.pipelines import recordings
    from agentregress.pipelines.history import load_result, only_last_failures
    from agentregress.pipelines.replay import ReplayOptions
    from agentregress.replay.selection import SuiteFilter, parse_shard
    from agentregress.reports.exports import Format, check_writable, export

    project = Project(
        config,
        db,
        policies_path=policies,
        agent=AgentOptions(agent_url, agent_cmd, agent_python),
        rules_only=rules_only,
        require_judge=require_judge,
        max_cost=max_cost,
    )
    settings, store = project.config, project.store
    settings.agent.timeout = timeout or settings.agent.timeout
    settings.testing.gate = gate or settings.testing.gate
    settings.testing.stop_early |= stop_early
    settings.testing.concurrency = concurrency or settings.testing.concurrency

    if record:
        recordings.check_can_record(settings)
        runs, settings.testing.gate = runs or 1, "fixed"

    asked: dict[Format, Path | None] = {
        "json": save_results,
        "markdown": markdown,
        "junit": junit,
        "html": html,
    }
    reports = {format: check_writable(path) for format, path in asked.items() if path}
    files = [path.resolve() for path in reports.values() if path.is_file() or not path.exists()]
    if len(set(files)) < len(files):
        raise InputError("Two reports would be written to one file. Give each its own.")
    how = ReplayOptions(
        selection=SuiteFilter(ids or (), tags or (), parse_severities(severity), parse_shard(shard)),
        runs=runs,
        baseline=None if baseline is None else load_result(baseline, store, as_baseline=True),
    )
    tests = project.tests(suite)
    result = run_and_print(
        only_last_failures(tests, store) if last_failed else tests, project, how, as_json, engine
    )
    for line in (
        recordings.record(result, suite, settings, None if rules_only else project.models) if record else ()
    ):
        note(line)
    for format, path in reports.items():
        is_baseline = baseline and Path(baseline).resolve() in (path.resolve(), path.resolve().parent)
        if format == "json" and is_baseline and result.exit_code:
            note(f"Warning: {path} was not written, as this red run would become the baseline.", "yellow")
        else:
            write_atomically(path, export(result, format, settings))
    raise typer.Exit(result.exit_code)


def run_and_print(
    tests: "list[BoundTest]",
    project: Project,
    how: "ReplayOptions",
    as_json: bool,
    engine: EngineName = "local",
) -> "SuiteResult":
    """Replay against the configured agent, showing progress, and print each test as it is decided."""
    from contextlib import ExitStack

    from agentregress.agents.signals import terminate_as_interrupt
    from agentregress.pipelines.replay import Progress, replay
    from agentregress.reports import terminal
    from agentregress.reports.exports import export
    from agentregress.reports.suite_text import SuitePrinter

    printer, advance, done = SuitePrinter(), None, 0
    with (
        open_engine(engine) as workers,
        terminate_as_interrupt(),
        project.connect(workers) as agent,
        ExitStack() as display,
    ):

        def show(progress: Progress) -> None:
            nonlocal advance, done
            if progress.decided and not as_json:
                display.close()  # or the lines would be written over the bar
                advance, done = None, 0
                for decided in progress.decided:
                    printer.test(decided)
            advance = advance or display.enter_context(terminal.progress("Runs", progress.runs_total))
            advance(progress.runs_done - done)
            done = progress.runs_done

        result = replay(tests, agent, project, how, progress=show)
    if as_json:
        typer.echo(export(result, "json", project.config).encode(), nl=False)
    else:
        printer.close(result)
    return result

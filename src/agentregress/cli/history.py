"""`agentregress history`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from agentregress.cli.export import Run
from agentregress.cli.options import ConfigPath, Db, Json, Suite
from agentregress.errors import InputError, suggest
from agentregress.project import Project
from agentregress.reports.terminal import note, say, say_json, say_table

if TYPE_CHECKING:
    from agentregress.config import Config
    from agentregress.replay.results import SuiteResult
    from agentregress.store.suite_runs import SuiteRun

app = typer.Typer(rich_markup_mode=None)
Ids = Annotated[list[str], Argument(metavar="TEST_ID...")]


@app.callback(invoke_without_command=True)
def history(
    context: typer.Context,
    limit: Annotated[int, Option(min=1, help="The most runs to list.")] = 20,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """List stored test runs, merge shards, and find and quarantine flaky tests."""
    if context.invoked_subcommand:
        return
    from agentregress.pipelines.history import stored_runs

    runs = stored_runs(Project(db=db).store, limit)
    if db and not db.exists():
        note(f"Warning: there is no store at {db}.", "yellow")
    if as_json:
        say_json(runs)
    elif not runs:
        note("No test runs yet. 'agentregress test' stores one.")
    else:
        rows = [_cells(run) for run in runs]
        say_table(list(rows[0]), (list(row.values()) for row in rows))


def _cells(run: "SuiteRun") -> dict[str, object]:
    return {
        "run": run.id,
        "started (UTC)": f"{run.started_at:%Y-%m-%d %H:%M}",
        "commit": run.commit and run.commit[:7],
        "gate": run.gate,
        "passed": run.passed,
        "failed": run.failed,
        "errors": run.errored,
        "time": f"{run.seconds:.1f} s",
        "cost": "unknown" if run.dollars is None else f"${run.dollars:.4f}",
        "exit": run.exit_code,
    }


@app.command()
def show(run: Run = "last", db: Db = None, as_json: Json = False, config: ConfigPath = None) -> None:
    """Print a run again, and exit as it did."""
    from agentregress.pipelines.history import load_result

    project = Project(config, db)
    _finish(load_result(run, project.store), project.config, as_json)


@app.command()
def merge(
    results: Annotated[list[Path], Argument(help="The shards' result files, or their folder.")],
    save_results: Annotated[Path | None, Option(help="Write the merged result file.")] = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Join the results of shards into one stored run, and gate on it."""
    from agentregress.files.disk import write_atomically
    from agentregress.pipelines.history import keep
    from agentregress.replay import result_files
    from agentregress.reports.exports import export

    project = Project(config, db)
    settings = project.config
    result = result_files.merge([result_files.read_results(results)])
    keep(result, project.store)
    if save_results:
        write_atomically(save_results, export(result, "json", settings))
    _finish(result, settings, as_json)


def _finish(result: "SuiteResult", config: "Config", as_json: bool) -> NoReturn:
    from agentregress.reports.exports import export
    from agentregress.reports.suite_text import print_suite

    if as_json:
        typer.echo(export(result, "json", config).encode(), nl=False)
    else:
        print_suite(result)
    raise typer.Exit(result.exit_code)


@app.command()
def flaky(db: Db = None, as_json: Json = False, config: ConfigPath = None) -> None:
    """List the tests that go between pass and fail by chance."""
    from agentregress.pipelines.history import flaky_tests

    found = flaky_tests(Project(db=db).store)
    if as_json:
        say_json(found)
    elif not found:
        say("No flaky tests in the history.")
    else:
        rows = ((one.test_id, one.flips, " ".join(one.results), "yes" * one.quarantined) for one in found)
        say_table(["test", "flips", "results, oldest first", "quarantined"], rows)
        note("Try --gate sequential, or: agentregress history quarantine TEST_ID --reason TEXT")


@app.command()
def quarantine(
    ids: Ids,
    reason: Annotated[str, Option(help="Shown beside the test in every report.")] = "flaky",
    suite: Suite = None,
    config: ConfigPath = None,
) -> None:
    """Keep running these tests, but do not let them hold up the gate."""
    from agentregress.replay.quarantine import QUARANTINE_FILE, read_quarantine, write_quarantine
    from agentregress.replay.suite import load_tests, suite_paths

    if not reason.strip():
        raise InputError("--reason is empty. Say why the test cannot be trusted.")
    known = [test.id for test in load_tests(suite_paths(suite, Project(config).config), prompts=True)]
    for id in ids:
        if id not in known:
            raise InputError(f"No test has the id '{id}'. {suggest(id, known)}")
    write_quarantine(read_quarantine() | dict.fromkeys(ids, reason))
    say(f"Quarantined {', '.join(ids)}. Commit {QUARANTINE_FILE} for CI to see it.")


@app.command()
def release(ids: Ids, config: ConfigPath = None) -> None:
    """Let quarantined tests count again."""
    from agentregress.replay.quarantine import QUARANTINE_FILE, read_quarantine, write_quarantine

    reasons = read_quarantine()
    for id in ids:
        if id not in reasons:
            raise InputError(f"'{id}' is not in {QUARANTINE_FILE}. {suggest(id, reasons)}")
    write_quarantine({id: reason for id, reason in reasons.items() if id not in ids})
    say(f"Released {', '.join(ids)}.")

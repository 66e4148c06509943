"""`agentregress diff`."""

from typing import Annotated, Literal

import typer
from typer import Option

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.errors import InputError
from agentregress.project import Project
from agentregress.reports.terminal import note, say_json

_RUN = "a result file, a folder of them, or a stored run (last, last~1, an id or a commit)."


def diff(
    baseline: Annotated[str, Option(metavar="RUN", help=f"Before: {_RUN}")],
    current: Annotated[str, Option(metavar="RUN", help="After, in the same form.")],
    output: Annotated[
        Literal["text", "json"] | None, Option("--output", "-o", help="How to print. [default: text]")
    ] = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Compare two test results, telling real changes from noise."""
    from agentregress.pipelines.history import load_result
    from agentregress.replay.comparison import compare
    from agentregress.reports import diff as report
    from agentregress.reports.exports import as_exported

    if as_json and output == "text":
        raise InputError("--json and --output text exclude each other. Pass one of them.")
    project = Project(config, db)
    sides = [load_result(reference, project.store) for reference in (baseline, current)]
    if sides[0].id and sides[0].id == sides[1].id:
        note(f"Warning: both sides are run {sides[0].id}, so nothing can differ.", "yellow")
    if as_json or output == "json":
        comparison = compare(*(as_exported(side, project.config) for side in sides))
        say_json(report.as_json(comparison))
    else:
        report.print_comparison(comparison := compare(*sides))
    raise typer.Exit(comparison.exit_code)

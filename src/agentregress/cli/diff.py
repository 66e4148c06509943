"""`agentregress diff`."""

from typing import Annotated, Literal

import typer
from typer import Option

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.reports.terminal import say_json

_RUN = "a result file, a folder of them, or a stored run (last, last~1, an id or a commit)."


def diff(
    baseline: Annotated[str, Option(metavar="RUN", help=f"Before: {_RUN}")],
    current: Annotated[str, Option(metavar="RUN", help="After, likewise.")],
    output: Annotated[Literal["text", "json"], Option("--output", "-o", help="How to print.")] = "text",
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Compare two test results, telling real changes from noise."""
    from agentregress.config import load_config
    from agentregress.pipelines.history import load_result
    from agentregress.replay.comparison import compare
    from agentregress.reports import diff as report
    from agentregress.reports.exports import as_exported
    from agentregress.store.database import Store

    sides = [load_result(reference, Store(db)) for reference in (baseline, current)]
    if as_json or output == "json":
        settings = load_config(config)
        comparison = compare(*(as_exported(side, settings) for side in sides))
        say_json(report.as_json(comparison))
    else:
        report.print_comparison(comparison := compare(*sides))
    raise typer.Exit(comparison.exit_code)

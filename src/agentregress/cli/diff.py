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
    from agentregress.pipelines.history import load_result
    from agentregress.replay.comparison import compare
    from agentregress.reports import diff as report
    from agentregress.store.database import Store

    comparison = compare(load_result(baseline, Store(db)), load_result(current, Store(db)))
    if as_json or output == "json":
        say_json(report.as_json(comparison))
    else:
        report.print_comparison(comparison)
    raise typer.Exit(comparison.exit_code)

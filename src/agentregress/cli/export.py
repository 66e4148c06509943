"""`agentregress export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.errors import InputError
from agentregress.project import Project
from agentregress.reports.terminal import note

Run = Annotated[str, Argument(help="last, last~1, a run's id, a commit, a result file or a folder of them.")]


def export(
    run: Run = "last",
    format: Annotated[
        Literal["markdown", "junit", "html", "json"] | None,
        Option("--format", "-f", help="[default: by the name of --output, else markdown]"),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The file. [default: stdout]")] = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Write a test run as Markdown, JUnit, HTML or JSON."""
    from agentregress.files.disk import write_atomically
    from agentregress.pipelines.history import load_result
    from agentregress.reports import exports

    if as_json and format not in (None, "json"):
        raise InputError(f"--json and --format {format} exclude each other. Pass one of them.")
    chosen = format or ("json" if as_json else exports.format_of(output))
    project = Project(config, db)
    text = exports.export(load_result(run, project.store), chosen, project.config)
    if output:
        write_atomically(output, text)
        note(f"Wrote {output}.")
    else:
        typer.echo(text.encode(), nl=False)

"""`agentregress sql`."""

from typing import Annotated

import typer

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.project import Project
from agentregress.reports.terminal import note, say_json, say_table
from agentregress.words import count


def sql(
    query: Annotated[
        str, typer.Argument(help="A SELECT over the views conversations, messages and verdicts.")
    ],
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Query the store, read-only."""
    from agentregress.store.query import run_query

    names, rows = run_query(Project(db=db).store, query)
    if as_json:
        say_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        say_table(names, rows)
        note(count(len(rows), "row"))

"""`agentregress export-store`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.project import Project
from agentregress.reports.terminal import say, say_json
from agentregress.words import count


def export_store(
    folder: Annotated[Path, Argument(help="Gets VIEW/day=YYYY-MM-DD/data.parquet.")],
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Copy the store to Parquet, by day, for a warehouse. The text is not masked."""
    from agentregress.store.warehouse import export

    done = export(Project(db=db).store, folder)
    if as_json:
        say_json(done)
        return
    for view, part in done.items():
        files = f"{part.written:,} written, {part.unchanged:,} unchanged, {part.removed:,} removed"
        say(f"{folder / view}: {count(part.rows, 'row')}. Days: {files}.")

"""The options that name traces to read without the store."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from agentregress.project import Project

if TYPE_CHECKING:
    from agentregress.pipelines.load import Loaded

log = logging.getLogger(__name__)

TraceFiles = Annotated[
    list[str] | None,
    Option("--trace", "-t", metavar="PATH", help="A trace file, or - for stdin. Repeatable."),
]
TraceFolders = Annotated[
    list[str] | None, Option("--traces", metavar="PATH", help="A folder of trace files. Repeatable.")
]
TraceSources = Annotated[
    list[str] | None, Option("--source", help="A file, or a URI such as langfuse://trace/ID. Repeatable.")
]


def named_traces(
    sources: list[str] | None, files: list[str] | None, folders: list[str] | None
) -> list[str | Path]:
    """All that the three options name. One that names nothing is an error, whatever the others hold."""
    from agentregress.connectors.files import find_files, trace_files
    from agentregress.errors import InputError
    from agentregress.words import count

    given = [*(sources or ()), *(files or ())]
    for name in (*given, *(folders or ())):
        if not name:  # an unset variable in a script must not turn into reading the store
            raise InputError("--source, --trace or --traces is empty. Name a file, or leave the option out.")
        if "://" not in name and not find_files([name]):
            raise InputError(
                f"{name}: no conversations were found, as it holds no trace files. Check the path."
            )
    chosen: list[str | Path] = list(dict.fromkeys(given))
    for folder in folders or ():
        own = trace_files(Path(folder))
        if own and (below := len(find_files([folder])) - len(own)):
            message = "--traces %s leaves out %s in its subfolders. Pass --trace %s to read them too."
            log.warning(message, folder, count(below, "file"), folder)
        chosen += own or [folder]
    return chosen


def load_traces(sources: list[str | Path], project: Project) -> "Loaded":
    """Prints a line for each record that cannot be read."""
    from agentregress.pipelines.load import load
    from agentregress.reports.terminal import note

    loaded = load(sources, project.config)
    for record in loaded.rejected:
        note(f"Could not read {record}", "yellow")
    return loaded

"""`agentregress show`."""

from typing import Annotated

from typer import Argument, Exit

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.cli.traces import TraceFiles, TraceFolders, TraceSources, named_traces
from agentregress.project import Project


def show(
    id: Annotated[
        str | None, Argument(help="A conversation of the store, or of the input that is given.")
    ] = None,
    trace: TraceFiles = None,
    traces: TraceFolders = None,
    source: TraceSources = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Print conversations with their turn numbers."""
    from agentregress.errors import InputError, suggest
    from agentregress.pipelines.load import Loaded, load, load_stored
    from agentregress.reports.conversations import conversation_json, say_conversations
    from agentregress.reports.terminal import note, say_json

    project = Project(config, db)
    if sources := named_traces(source, trace, traces):
        loaded = load(sources, project.config)
        ids = [conversation.id for conversation in loaded.conversations]
        if id is not None and id not in ids:
            raise InputError(f"There is no conversation '{id}' in that input. {suggest(id, ids)}")
    elif id is None:
        raise InputError("Say what to show: a conversation's id, --trace FILE, --traces DIR or --source URI.")
    else:
        loaded = Loaded([load_stored(id, project.store)], [])
    shown = [one for one in loaded.conversations if id in (None, one.id)]
    if as_json:
        say_json([conversation_json(conversation) for conversation in shown])
    else:
        say_conversations(shown)
    for record in loaded.rejected:
        note(f"Rejected {record}", "yellow")
    raise Exit(2 if loaded.rejected else 0)

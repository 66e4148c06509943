"""`agentregress incidents`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentregress.cli.options import ConfigPath, Db, Json, Severities
from agentregress.project import Project

if TYPE_CHECKING:
    from datetime import datetime

    from agentregress.incidents.model import Mark

app = typer.Typer(rich_markup_mode=None)

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Incident ids, or their first characters.")]


@app.callback(invoke_without_command=True)
def incidents(
    context: typer.Context,
    state: Annotated[
        str | None,
        typer.Option(
            "--state", help="Only these, joined by commas: returned, open, covered, fixed, ignored."
        ),
    ] = None,
    severity: Severities = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """List the store's violations grouped by cause, the worst first."""
    if context.invoked_subcommand:
        return
    from agentregress import times
    from agentregress.errors import InputError
    from agentregress.incidents.model import parse_states
    from agentregress.outcomes import parse_severities
    from agentregress.pipelines.incidents import list_incidents, update_incidents
    from agentregress.reports.incidents import backlog_warnings, say_incidents
    from agentregress.reports.terminal import note, say_json
    from agentregress.store.verdicts import count_backlog, has_decided

    states, severities, store, now = (
        parse_states(state),
        parse_severities(severity),
        Project(db=db).store,
        times.now(),
    )
    update_incidents(store, now)
    found = list_incidents(store, now)
    wanted = [one for one in found if one.state in states and one.severity in severities]
    if as_json:
        say_json(wanted)
    else:
        say_incidents(wanted, len(found) - len(wanted))
    with store.read() as connection:
        backlog, checked = count_backlog(connection), has_decided(connection)
    for warning in backlog_warnings(*backlog):
        note(warning, "yellow")
    if not checked:
        raise InputError(
            f"No conversation in {store.path} has been checked, so this list shows nothing. "
            "Run 'agentregress score', which says what is missing."
        )


@app.command()
def show(
    id: Annotated[str, typer.Argument(metavar="ID", help="An incident id, or its first characters.")],
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Show one incident, with its most typical conversation."""
    from msgspec.structs import asdict

    from agentregress import times
    from agentregress.pipelines.incidents import get_incident, update_incidents, violations_of
    from agentregress.reports.incidents import say_incident
    from agentregress.reports.terminal import say_json

    store, now = Project(db=db).store, times.now()
    update_incidents(store, now)
    incident = get_incident(store, id, now)
    violations = violations_of(store, incident.id)
    if as_json:
        listed = [{"conversation_id": one.id, **asdict(verdict)} for one, verdict in violations]
        say_json({**asdict(incident), "violations": listed})
    else:
        say_incident(incident, violations)


@app.command()
def fix(
    ids: Ids,
    at: Annotated[
        str | None,
        typer.Option("--at", help="When the fix went live: a time, or 2h for 2 hours ago. [default: now]"),
    ] = None,
    db: Db = None,
    config: ConfigPath = None,
) -> None:
    """Mark incidents fixed. One that shows up in a later conversation is listed as returned."""
    from agentregress import times

    _mark(db, ids, "fixed", None if at is None else times.parse_moment(at, times.now()))


@app.command()
def ignore(ids: Ids, db: Db = None, config: ConfigPath = None) -> None:
    """Mark incidents ignored: they get no test and no alert."""
    _mark(db, ids, "ignored")


@app.command()
def reopen(ids: Ids, db: Db = None, config: ConfigPath = None) -> None:
    """Open incidents again, so that 'generate' takes them up."""
    _mark(db, ids, None)


def _mark(db: Path | None, ids: list[str], mark: "Mark | None", at: "datetime | None" = None) -> None:
    from agentregress import times
    from agentregress.pipelines.incidents import mark_incidents, update_incidents
    from agentregress.reports.terminal import say

    store, now = Project(db=db).store, times.now()
    update_incidents(store, now)
    for id in mark_incidents(store, ids, mark, at or now):
        say(f"{id} is marked {mark or 'open'}.")

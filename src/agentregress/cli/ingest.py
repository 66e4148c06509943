"""`agentregress ingest`."""

from typing import Annotated

from typer import Argument, Exit, Option

from agentregress.cli.engine import EngineOption
from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.engines import open_engine
from agentregress.project import Project


def ingest(
    sources: Annotated[
        list[str] | None,
        Argument(
            help="Files, folders, '-', langfuse, langsmith, phoenix, arize or URIs. [default: configured]"
        ),
    ] = None,
    since: Annotated[str | None, Option(help="Backfill a service from this time, such as 7d.")] = None,
    until: Annotated[str | None, Option(help="Backfill a service up to this time.")] = None,
    project: Annotated[str | None, Option(help="The service's project.")] = None,
    filter: Annotated[str | None, Option(help="A filter in the service's own language.")] = None,
    engine: EngineOption = "local",
    db: Db = None,
    json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Read conversations into the store. Reading them again changes nothing."""
    from agentregress import times
    from agentregress.config.sources import SERVICES
    from agentregress.connectors.uris import is_uri, with_settings
    from agentregress.errors import InputError
    from agentregress.pipelines import ingest as pipeline
    from agentregress.reports.terminal import note, progress, say, say_json
    from agentregress.words import count

    shared, now = Project(config, db), times.now()
    settings = shared.config
    sources = sources or pipeline.configured_sources(settings)
    services = [name.partition(":")[0] for name in sources if name in SERVICES or is_uri(name)]
    if (since or until or project or filter) and not services:
        raise InputError("--since, --until, --project and --filter apply to services, not to files.")
    for name in services:
        settings = with_settings(settings, name, project=project, filter=filter)
    start, end = (times.parse_moment(text, now) if text else None for text in (since, until))
    if start and start >= (end or now):
        raise InputError("--since must be in the past, and before --until.")

    with open_engine(engine) as workers:
        report = pipeline.ingest(
            sources,
            shared.store,
            settings,
            now=now,
            since=start,
            until=end,
            progress=progress,
            engine=workers,
        )
    for record in report.rejected:
        note(f"Rejected {record}", "yellow")
    if report.replays:
        note(report.replays_note)
    for error in [pull.error for pull in report.sources if pull.error]:
        note(f"Error: {error}", "red")
    counts = {"added": report.added, "updated": report.updated, "unchanged": report.unchanged}
    summary = {**counts, "rejected": len(report.rejected)}
    if json:
        say_json(summary)
    else:
        details = ", ".join(f"{number:,} {word}" for word, number in summary.items())
        say(f"{count(sum(counts.values()), 'conversation')}: {details}.")
    raise Exit(0 if report.ok else 2)

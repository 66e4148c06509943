"""Bring files and tracing services into the store."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import msgspec

from agentregress import times
from agentregress.config import Config
from agentregress.config.sources import SERVICES, FilesSource
from agentregress.connectors.files import find_files
from agentregress.connectors.uris import connect, fetch, is_uri
from agentregress.conversations.model import Rejected
from agentregress.crashes import contained
from agentregress.engines import LOCAL, Engine
from agentregress.errors import InputError, SourceError, closest
from agentregress.pipelines.intake import Intake, Progress, no_progress
from agentregress.pipelines.partitions import PartitionReader
from agentregress.store.conversations import Changes
from agentregress.store.database import Store
from agentregress.store.spans import has_delivered, received_since
from agentregress.store.watermarks import Pull, save_pull, save_watermark, watermarks
from agentregress.words import count

Source = str | Path
# How long after a span arrived its feedback is still asked for, where a service cannot list that by time.
FEEDBACK_PERIOD = timedelta(days=7)
MOST_FILES_APART = 10


class IngestReport(msgspec.Struct):
    """Counts of conversations, each counted once, and the records that could not be read."""

    added: int
    updated: int
    unchanged: int
    rejected: list[Rejected]
    sources: list[Pull]
    replays: int = 0  # conversations that were left out, as an agent recorded them under test

    @property
    def ok(self) -> bool:
        return not self.rejected and not any(source.error for source in self.sources)

    @property
    def replays_note(self) -> str:
        return f"Left out {count(self.replays, 'conversation')} that replays of tests recorded."


def configured_sources(config: Config) -> list[str]:
    files = config.sources.files.paths if config.sources.files else []
    paths = [f"./{path}" if path in SERVICES else str(Path(path).expanduser()) for path in files]
    return paths + [name for name in SERVICES if getattr(config.sources, name)]


def ingest(
    sources: Sequence[Source],
    store: Store,
    config: Config,
    *,
    now: datetime | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    progress: Progress = no_progress,
    engine: Engine = LOCAL,
    allow_empty: bool = False,
) -> IngestReport:
    """Read files, folders, '-', service names and URIs. A source that fails keeps what it had delivered and
    does not stop the others. `since` or `until` makes a pull a backfill, which leaves the watermark alone."""
    if not sources:
        raise InputError("Nothing to ingest. Name a file, folder or service, or configure 'sources:'.")
    now = now or times.now()
    groups = _grouped(sources)
    files, errors = _find(groups)
    settings = config.sources.files or FilesSource()
    reader = PartitionReader([path for paths in files.values() for path in paths], settings, store)
    total, rejected, pulls, replays = Changes(), [], [], set[str]()
    for source in groups:
        intake, error, may_be_empty = Intake(store, now, progress, engine), errors.get(source), False
        intake.origin = str(source)
        crashes: list[str] = []
        size = reader.bytes_to_read(files[source]) if source in files else None
        try:
            with contained(crashes.append), intake.reading(size):
                if source in files:
                    contents = reader.read_all(intake, files[source])
                    # What an unchanged file held may since have been pruned.
                    may_be_empty = any(file.has_feedback or file.ids or file.trace_ids for file in contents)
                elif source in SERVICES:
                    may_be_empty = _pull(str(source), config, intake, since, until)
                else:
                    for item in fetch(str(source), config, now=now, since=since, until=until):
                        intake.add(item)
        except (InputError, SourceError) as failure:
            error = str(failure)
        if crashes:
            error = f"{source}: {crashes[0]}"
        with intake.finishing() as db:
            made = intake.changes
            counts = (made.added, made.updated, made.unchanged, len(intake.rejected))
            if not (any(counts) or intake.replays or error or may_be_empty or allow_empty):
                remedy = (
                    "Check the path." if source in files else "Check the project, the filters and --since."
                )
                error = f"{source}: no conversations were found. {remedy}"
            pulls.append(Pull(str(source), now, *counts, error))
            save_pull(db, pulls[-1])
        total.include(made)
        rejected += intake.rejected
        replays |= intake.replays
    return IngestReport(total.added, total.updated, total.unchanged, rejected, pulls, len(replays))


def _grouped(sources: Sequence[Source]) -> dict[Source, list[Source]]:
    """Group consecutive files, as a shell's `*` gives, into one source, since each source costs a commit."""
    groups: dict[Source, list[Source]] = {}
    for are_files, run in groupby(
        dict.fromkeys(sources), lambda one: one not in SERVICES and Path(one).is_file()
    ):
        members = list(run)
        if are_files and len(members) > MOST_FILES_APART:
            groups[f"{members[0]} and {len(members) - 1:,} more"] = members
        else:
            groups |= {source: [source] for source in members}
    return groups


def _find(groups: dict[Source, list[Source]]) -> tuple[dict[Source, list[Path]], dict[Source, str]]:
    """The files of each source that is on disk, and the error of each that could not be listed."""
    files: dict[Source, list[Path]] = {}
    errors = {}
    for source, members in groups.items():
        if source not in SERVICES and not is_uri(str(source)):
            try:
                files[source] = find_files(members)
            except InputError as error:
                meant = closest(str(source), SERVICES)
                files[source], errors[source] = (
                    [],
                    f"{error} Did you mean '{meant}'?" if meant else str(error),
                )
    return files, errors


def _pull(name: str, config: Config, intake: Intake, since: datetime | None, until: datetime | None) -> bool:
    """Returns whether finding nothing is normal: a quiet night of a project that has delivered before."""
    with closing(connect(name, config)) as service:
        intake.project = project = service.project_key
        if since or until:
            for item in service.backfill(intake.now, since, until):
                intake.add(item)
            return False
        with intake.store.write() as db:
            mark = next((mark for mark in watermarks(db) if mark.key == service.watermark_key), None)
            if (
                mark is None
            ):  # saved at once, so that after a failed first pull the next starts at the same time
                save_watermark(db, mark := service.first_mark(intake.now))
            may_be_empty = has_delivered(db, project)
        for item_or_mark in service.pull(intake.now, mark):
            intake.add(item_or_mark)
        if service.feedback_needs_ids:
            intake.flush()
            with intake.store.read() as db:
                recent = received_since(db, project, intake.now - FEEDBACK_PERIOD)
            for item in service.feedback_on(recent):
                intake.add(item)
        return may_be_empty

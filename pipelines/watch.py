"""`watch`: the nightly pipeline, one poll after another."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from agentregress import times
from agentregress.config import Config
from agentregress.config.sources import SERVICES
from agentregress.connectors.uris import is_uri, parse_uri, with_project, with_settings
from agentregress.errors import InputError, SourceError
from agentregress.pipelines.ingest import configured_sources
from agentregress.pipelines.nightly import NightOptions, nightly
from agentregress.project import Project
from agentregress.reports.alerts import AlertError, failure_variables, run_command
from agentregress.reports.nightly.model import Digest
from agentregress.store.watched import begin_watching, mark_reported, unreported_failures


class Poll(NamedTuple):
    digest: Digest
    failed: list[str]  # conversations that had not been reported before


def watched(config: Config, source: str | None, since: str | None) -> tuple[Config, list[str]]:
    """The sources to poll, and the settings under which a service's first pull starts at `since`."""
    if source and is_uri(source):
        source, kind, project = parse_uri(source)
        if kind != "project":
            raise InputError(f"Only a project can be watched. Write {source}://project/NAME.")
        config = with_project(config, source, project)
    sources = [source] if source else configured_sources(config)
    for name in set(sources) & set(SERVICES):
        section = getattr(config.sources, name)
        config = with_settings(config, name, since=since or (section and section.since) or "1h")
    return config, sources


@dataclass
class Watcher:
    """Polls the sources.

    Unlike `nightly`'s, this `on_fail` runs once for each poll that finds failures, as it did in 0.1.
    """

    project: Project
    options: NightOptions
    on_fail: str | None
    _has_polled: bool = False

    def __post_init__(self) -> None:
        with self.project.store.write() as db:
            begin_watching(db, times.now())

    def poll(self, now: datetime) -> Poll:
        """Do one poll.

        Raises if the first poll can read no source: a wrong key or path would be watched for ever.
        A failure counts as reported only once the hook has taken it, so a restart loses none.
        """
        digest = nightly(self.project, replace(self.options, allow_empty=True), now)
        if not (self._has_polled or digest.arrived) and all(pull.error for pull in digest.sources):
            raise SourceError("\n".join(str(pull.error) for pull in digest.sources))
        self._has_polled = True
        with self.project.store.read() as db:
            failed = unreported_failures(db, self.options.selection.severities)
        if failed:
            try:
                if self.on_fail:
                    run_command(self.on_fail, failure_variables(failed))
            except AlertError as error:
                digest.problems.append(f"{error} It will be tried again on the next poll.")
            else:
                with self.project.store.write() as db:
                    mark_reported(db, failed)
        return Poll(digest, failed)

"""Collect what `status` shows: watermarks, backlog, recent runs and spend."""

from datetime import datetime, timedelta

import msgspec

from agentregress.config import Config
from agentregress.llm.usage import Usage
from agentregress.pipelines.ingest import configured_sources
from agentregress.store.database import Store
from agentregress.store.incidents import read_incidents
from agentregress.store.nights import Night, recent_nights
from agentregress.store.opinions import pending_batches
from agentregress.store.spend import spend_since
from agentregress.store.verdicts import count_backlog
from agentregress.store.watermarks import Pull, pulls, watermarks


class SourceStatus(msgspec.Struct):
    source: str
    watermark: datetime | None  # files have none
    last_pull: Pull | None


class Status(msgspec.Struct):
    sources: list[SourceStatus]
    backlog: dict[str, int]
    runs: list[Night]
    spend: dict[str, Usage]


def status(store: Store, config: Config, now: datetime) -> Status:
    with store.read() as db:
        marks = {mark.source: mark.read_to for mark in watermarks(db)}
        last = {pull.source: pull for pull in reversed(pulls(db))}
        names = dict.fromkeys([*(configured_sources(config) or list(last)[-10:]), *marks])
        return Status(
            [SourceStatus(name, marks.get(name), last.get(name)) for name in names],
            count_backlog(db)._asdict()
            | {
                "pending_batches": len(pending_batches(db)),
                "incidents_without_test": sum(incident.needs_test for incident in read_incidents(db, now)),
            },
            recent_nights(db, 7),
            {
                "last_day": spend_since(db, now - timedelta(days=1)),
                "last_30_days": spend_since(db, now - timedelta(days=30)),
                "total": spend_since(db),
            },
        )

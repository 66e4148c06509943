"""Send verdicts back to the services that their conversations were pulled from. Opt-in, per source."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from uuid import NAMESPACE_URL, uuid5

import msgspec

from agentregress.config import Config
from agentregress.config.sources import SERVICES
from agentregress.connectors.client import Refused
from agentregress.connectors.service import Note, Service, Target
from agentregress.connectors.uris import connect
from agentregress.conversations.assembly import OUR_PREFIX
from agentregress.errors import InputError, SourceError
from agentregress.store.database import Store
from agentregress.store.written_back import Unsent, mark_sent, unsent


class WriteBack(msgspec.Struct):
    source: str
    sent: int = 0
    missing: int = 0  # not taken, mostly as the trace is gone; tried again next time
    error: str | None = None


def write_back(store: Store, config: Config, now: datetime) -> list[WriteBack]:
    """Send what is new or changed to each source with `write_back: true`. One's failure stops no other."""
    results = []
    for name in SERVICES:
        if (settings := getattr(config.sources, name)) and settings.write_back:
            results.append(result := WriteBack(name))
            try:
                with closing(connect(name, config)) as service:
                    with store.write() as db:
                        waiting = unsent(db, service.project_key)
                    for start in range(0, len(waiting), size := service.notes_per_request):
                        _send(service, store, waiting[start : start + size], now, result)
            except (InputError, SourceError) as error:
                result.error = str(error)
    return results


def _send(
    service: Service, store: Store, verdicts: Sequence[Unsent], now: datetime, result: WriteBack
) -> None:
    try:
        service.send([_note(verdict) for verdict in verdicts], now)
    except Refused as error:
        if error.status not in (207, 404):
            raise
        if len(verdicts) == 1:
            result.missing += 1
        else:  # the service does not say which, and the others must not wait for it
            _send(service, store, verdicts[: len(verdicts) // 2], now, result)
            _send(service, store, verdicts[len(verdicts) // 2 :], now, result)
        return
    with store.write() as db:
        mark_sent(db, service.project_key, verdicts)
    result.sent += len(verdicts)


def _note(verdict: Unsent) -> Note:
    target = msgspec.json.decode(verdict.target, type=Target)
    id = uuid5(NAMESPACE_URL, f"agentregress:{target.trace_id}:{verdict.policy_id}")
    name = OUR_PREFIX + verdict.policy_id
    return Note(str(id), name, verdict.status, verdict.comment, verdict.by_judge, target, verdict.environment)

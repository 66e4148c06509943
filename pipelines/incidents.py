"""Keep the store's incidents up to date, and record what people and tests have done about them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agentregress.crashes import contained
from agentregress.errors import InputError
from agentregress.incidents.causes import Cause, cause_of
from agentregress.incidents.grouping import Grouper, Violation
from agentregress.incidents.model import Incident, Mark, News
from agentregress.store import incidents as stored
from agentregress.store.conversations import get_conversations
from agentregress.store.database import Connection, Store

log = logging.getLogger(__name__)

_BATCH = 2000


class Notice(NamedTuple):
    news: News
    incident: Incident


def update_incidents(store: Store, now: datetime) -> int:
    """Assign each new violation to an incident. Returns how many there were."""
    with store.read() as db:
        waiting, edited = stored.unplaced_conversations(db), stored.has_edited(db)
        cleared = stored.cleared_incidents(db) if waiting else set()
    grouper, placed = Grouper(), 0
    if edited:
        with store.write() as db:
            known = _catch_up(db, grouper)
            _follow_edits(db, grouper)
            stored.save_members(db, [], grouper.samples[known:], now)
    for start in range(0, len(waiting), _BATCH):
        # All is read again inside the transaction, since another process may have been at the same work.
        with store.write() as db:
            known, ids = _catch_up(db, grouper), waiting[start : start + _BATCH]
            violations = stored.unplaced_violations(db, ids)
            members = []
            for conversation in get_conversations(db, ids):
                with contained(
                    partial(log.warning, "Conversation '%s' is in no incident. %s", conversation.id)
                ):
                    for verdict in violations.get(conversation.id, []):
                        sample = grouper.place(cause_of(conversation, verdict), cleared)
                        members.append(stored.Member(conversation.id, verdict, sample))
            stored.save_members(db, members, grouper.samples[known:], now)
        placed += len(members)
    return placed


def _catch_up(db: Connection, grouper: Grouper) -> int:
    """Give `grouper` the stored samples that it lacks. Returns how many it then has."""
    for sample in stored.samples_from(db, len(grouper.samples)):
        grouper.learn(sample)
    return len(grouper.samples)


def _follow_edits(db: Connection, grouper: Grouper) -> None:
    edited = stored.take_edited(db)
    conversations = {one.id: one for one in get_conversations(db, sorted({id for _, id, _ in edited}))}
    causes: dict[str, list[Cause]] = defaultdict(list)
    for number, id, verdict in edited:
        sample = grouper.samples[number]
        if not sample.cause.words:  # a judge's incidents are finer than those of a rule that replaces it
            causes[sample.incident_id].append(cause_of(conversations[id], verdict))
    for incident_id, now_has in causes.items():
        grouper.follow_edit(incident_id, now_has)


def list_incidents(store: Store, now: datetime) -> list[Incident]:
    """The incidents as of the last update: unsettled ones first, then by severity and count."""
    with store.read() as db:
        return stored.read_incidents(db, now)


def resolve_id(store: Store, name: str) -> str:
    """The id of the one incident that starts with `name`, with or without its "inc-"."""
    start = "inc-" + name.strip().lower().removeprefix("inc-")
    with store.read() as db:
        matches = [id for id in stored.incident_ids(db) if id.startswith(start)]
    if not matches or start == "inc-":
        raise InputError(f"There is no incident '{name}'. 'agentregress incidents' lists them.")
    if len(matches) > 1:
        raise InputError(
            f"'{name}' fits several incidents, such as {matches[0]} and {matches[1]}. Give more."
        )
    return matches[0]


def get_incident(store: Store, name: str, now: datetime) -> Incident:
    id = resolve_id(store, name)
    for incident in list_incidents(store, now):
        if incident.id == id:
            return incident
    raise InputError(f"{id} has no violations left: its conversations or its policy changed or were removed.")


def violations_of(store: Store, incident_id: str, limit: int = 20) -> list[Violation]:
    """An incident's violations, the most typical first."""
    with store.read() as db:
        verdicts = dict(stored.typical_violations(db, incident_id, limit))
        return [Violation(one, verdicts[one.id]) for one in get_conversations(db, list(verdicts))]


def mark_covered(store: Store, incident_id: str, test_id: str, path: str | Path) -> None:
    with store.write() as db:
        stored.set_test(db, incident_id, test_id, Path(path).as_posix())


def forget_missing_tests(store: Store) -> None:
    """Reopen the incidents whose test was deleted, or never merged."""
    with store.read() as db:
        paths = stored.test_paths(db)
    if gone := [id for id, path in paths.items() if not Path(path).exists()]:
        with store.write() as db:
            for id in gone:
                stored.set_test(db, id, None, None)


def mark_incidents(store: Store, names: Sequence[str], mark: Mark | None, at: datetime) -> list[str]:
    """Mark them all, or none if one is unknown. No mark opens them again and forgets their tests."""
    ids = [resolve_id(store, name) for name in names]
    with store.write() as db:
        for id in ids:
            stored.set_mark(db, id, mark, at if mark == "fixed" else None)
            if mark is None:
                stored.set_test(db, id, None, None)
    return ids


def untold_news(store: Store, incidents: Iterable[Incident]) -> list[Notice]:
    """Which of `incidents` are new, returned or growing, less what `mark_told` has recorded."""
    with store.read() as db:
        told = stored.told_news(db)
    notices = []
    for incident in incidents:
        news: News
        if incident.state in ("fixed", "ignored"):
            continue
        if incident.state == "returned":
            news = "returned"
        elif incident.trend == "growing" and (incident.id, "new") in told:
            news = "growing"
        else:
            news = "new"
        if (incident.id, news) not in told:
            notices.append(Notice(news, incident))
    return notices


def mark_told(store: Store, notices: Sequence[Notice]) -> None:
    with store.write() as db:
        stored.save_news(db, [(incident.id, news) for news, incident in notices])

"""Which conversations are ranked."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from agentregress.conversations.model import Conversation
from agentregress.times import as_utc


class Listed(NamedTuple):
    """What a filter looks at. A conversation with no time of its own has the time of its ingest, if any."""

    id: str
    seen_at: datetime | None
    release: str | None

    @classmethod
    def of(cls, conversation: Conversation) -> "Listed":
        moment = conversation.started_at or conversation.ended_at
        return cls(conversation.id, moment and as_utc(moment), conversation.release)


@dataclass(frozen=True)
class Scope:
    since: datetime | None = None
    until: datetime | None = None
    release: str | None = None

    def holds(self, one: Listed) -> bool:
        return (
            self.release in (None, one.release)
            and (self.since is None or (one.seen_at is not None and one.seen_at >= self.since))
            and (self.until is None or (one.seen_at is not None and one.seen_at < self.until))
        )

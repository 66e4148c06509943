"""Whose data a tool call holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from agentregress.conversations.model import Conversation
from agentregress.replay.playback.values import leaves, spelled, tokens_in
from agentregress.replay.playback.writes import has_failed
from agentregress.replay.tool_names import name_words
from agentregress.testfiles.model import RecordedCall

Relation = Literal["same", "other", "unknown"]
Owners = dict[str, set[str]]  # the values of each kind of field that identifies a customer

_PERSON = "user|customer|client|member|patient|owner|subscriber|employee|guest|account"
_CONTACTS = ("email", "phone")
_OWNER_FIELD = re.compile(
    rf"(?:.+ )?(?P<person>{_PERSON})(?: id| number| no)?"
    rf"|(?:(?:{_PERSON}) )?(?P<contact>email|phone)(?: address| number)?"
)
_OWN_THINGS = frozenset(
    "my me account balance bill bills billing cart customer history inbox invoice invoices member orders "
    "bookings reservations appointments patient profile subscription tickets transactions usage user".split()
)
_CATALOGUE = frozenset(
    "availability catalog catalogue inventory price prices pricing product products stock".split()
)


def owners_in(calls: Iterable[RecordedCall]) -> Owners:
    owners: Owners = {}
    for call in calls:
        for key, value in () if has_failed(call) else leaves([call.arguments, call.result]):
            if (kind := _owner_kind(key)) and not isinstance(value, bool):
                owners.setdefault(kind, set()).add(spelled(value))
    return owners


@lru_cache(maxsize=4096)
def _owner_kind(key: str) -> str | None:
    match = _OWNER_FIELD.fullmatch(" ".join(name_words(key)))
    return match and (match["person"] or match["contact"])


def is_about_own_things(tool: str) -> bool:
    """Whether its name says that it gives a customer's own data, as `get_balance` does."""
    return not _OWN_THINGS.isdisjoint(name_words(tool))


def is_about_the_catalogue(tool: str) -> bool:
    """Whether its name says that its ids are those of things on offer to everyone."""
    return not _CATALOGUE.isdisjoint(name_words(tool))


@dataclass(frozen=True)
class Customer:
    """The customer of one conversation."""

    user_id: str | None
    owners: Owners
    said: set[str]

    @classmethod
    def of(cls, conversation: Conversation, calls: Iterable[RecordedCall]) -> "Customer":
        said = tokens_in([message.content for message in conversation.messages if message.role == "user"])
        return cls(conversation.user_id, owners_in(calls), said)

    def relation_to(self, other: "Customer") -> Relation:
        if self.user_id and other.user_id:
            return "same" if self.user_id == other.user_id else "other"
        return self.relation_to_owners(other.owners)

    def relation_to_owners(self, owners: Owners) -> Relation:
        """An id decides before an email address or a phone number."""
        for kind in sorted(owners.keys() & self.owners.keys(), key=lambda kind: (kind in _CONTACTS, kind)):
            return "same" if owners[kind] <= self.owners[kind] else "other"
        known = self.said | {spelled(self.user_id)}
        return "same" if any(values <= known for values in owners.values()) else "unknown"

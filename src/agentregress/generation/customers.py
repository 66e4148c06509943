"""Whose data a tool call holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from agentregress.conversations.model import Conversation
from agentregress.replay.playback.writes import has_failed
from agentregress.testfiles.model import RecordedCall
from agentregress.text.ids import ids_in, owner_kind, spelled, tokens_in
from agentregress.text.nested import leaves
from agentregress.text.tool_names import name_words

Relation = Literal["same", "other", "unknown"]
Owners = dict[str, set[str]]  # the values of each kind of field that identifies a customer

_CONTACTS = ("email", "phone")
_NOBODY = re.compile(
    r"|(?:anon|anonymous|default|guest|unknown|none|null|test)(?:[ _-]?user)?|user", re.IGNORECASE
)
_OWN_THINGS = frozenset(
    "my me account balance bill bills billing cart customer history inbox invoice invoices member orders "
    "bookings reservations appointments patient profile subscription tickets transactions usage user".split()
)
_CATALOGUE = frozenset(
    "availability catalog catalogue inventory price prices pricing product products rate rates stock".split()
)
_RECORDS = frozenset("appointment booking claim contract order reservation stay ticket trip".split())


def owners_in(calls: Iterable[RecordedCall]) -> Owners:
    owners: Owners = {}
    for call in calls:
        for key, value in () if has_failed(call) else leaves([call.arguments, call.result]):
            if (kind := owner_kind(key)) and not isinstance(value, bool):
                owners.setdefault(kind, set()).add(spelled(value))
    return owners


def is_about_own_things(tool: str) -> bool:
    """Whether its name says that it gives a customer's own data, as `get_balance` does."""
    return not _OWN_THINGS.isdisjoint(name_words(tool))


def is_about_the_catalogue(tool: str) -> bool:
    """Whether its name says that its ids are those of things on offer to everyone."""
    words = name_words(tool)
    return not _CATALOGUE.isdisjoint(words) and _RECORDS.isdisjoint(words)


def is_search(tool: str) -> bool:
    return not {"search", "list"}.isdisjoint(name_words(tool))


@dataclass(frozen=True)
class Customer:
    """The customer of one conversation."""

    user_id: str | None
    owners: Owners
    said: set[str]

    @classmethod
    def of(cls, conversation: Conversation, calls: Iterable[RecordedCall]) -> "Customer":
        said = tokens_in([message.content for message in conversation.messages if message.role == "user"])
        user_id = None if _NOBODY.fullmatch(conversation.user_id or "") else conversation.user_id
        return cls(user_id, owners_in(calls), said)

    def relation_to(self, other: "Customer") -> Relation:
        by_data = self.relation_to_owners(other.owners)
        if self.user_id and other.user_id:
            # An application may trace all its customers under one user id.
            return "same" if self.user_id == other.user_id and by_data != "other" else "other"
        return by_data

    def relation_to_owners(self, owners: Owners) -> Relation:
        """An id decides before an email address or a phone number, which may be the shop's own."""
        for kind in sorted(owners.keys() & self.owners.keys(), key=lambda kind: (kind in _CONTACTS, kind)):
            if not owners[kind] <= self.owners[kind]:
                return "other"
            if kind not in _CONTACTS and all(id.isdecimal() or ids_in(id) for id in owners[kind]):
                return "same"
        known = self.said | tokens_in(self.user_id)
        is_named = any(ids_in(list(ids)) and tokens_in(list(ids)) <= known for ids in owners.values())
        return "same" if is_named else "unknown"

"""Recognise the conversations that an earlier release read from the same records as this one does.

Their ids cannot tell: a record with no id is named by its content, which is what a better reader changes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain, islice
from typing import NamedTuple

from agentregress.conversations.alignment import Alignment, pieces_of
from agentregress.conversations.model import Conversation
from agentregress.conversations.shared_ids import own_id
from agentregress.times import as_utc

_CONTENT_NAME = re.compile(r".*-[0-9a-f]{12}(?:-\d+)?")
_SAME_START = timedelta(minutes=5)  # a reader may now take the time of another field
_BELIEVABLE_YEARS = range(2000, 2100)  # outside them, a time was misread
_CANDIDATES = 12


class Rereading(NamedTuple):
    """What was read of some records, and what is read of them now. One side is a single conversation."""

    earlier: list[Conversation]
    later: list[Conversation]
    alignment: Alignment


def file_name(origin: str | None) -> str:
    """The same file may be named by another path."""
    return re.split(r"[/\\]", origin or "")[-1]


def rereadings(earlier: Sequence[Conversation], later: Sequence[Conversation]) -> Iterator[Rereading]:
    """Both sides are from one file. No conversation is in more than one rereading."""
    old, new = _Pool(earlier), _Pool(later)
    for one in later:
        if closest := _closest(old.like(one), one):
            known, fit = closest
            old.remove([known])
            new.remove([one])
            yield Rereading([known], [one], fit)
    for known, parts in _splits(old, new):
        if all(_may_be_renamed(known, part) for part in parts):
            yield Rereading([known], parts, Alignment([known], parts))
    for one, parts in _splits(new, old):
        if all(_may_be_renamed(part, one) for part in parts):
            yield Rereading(parts, [one], Alignment(parts, [one]))


def _may_be_renamed(old: Conversation, new: Conversation) -> bool:
    """Two records that each have an id of their own are two conversations, however alike."""
    return (
        own_id(old.id) == own_id(new.id) or old.id in new.trace_ids or bool(_CONTENT_NAME.fullmatch(old.id))
    )


def _may_be_same(old: Conversation, new: Conversation) -> bool:
    is_other_user = old.user_id and new.user_id and old.user_id != new.user_id
    return _may_be_renamed(old, new) and not is_other_user and _time_apart(old, new) <= _SAME_START


def _is_same(old: Conversation, new: Conversation, fit: Alignment) -> bool:
    return not fit.conflicts and (own_id(old.id) == own_id(new.id) or not fit.differs_by_an_exchange)


def _time_apart(old: Conversation, new: Conversation) -> timedelta:
    if old.started_at and new.started_at and old.started_at.year in _BELIEVABLE_YEARS:
        return abs(as_utc(old.started_at) - as_utc(new.started_at))
    return timedelta()


def _closest(candidates: list[Conversation], new: Conversation) -> tuple[Conversation, Alignment] | None:
    same = []
    for old in sorted(candidates, key=lambda one: _time_apart(one, new)):
        if _may_be_same(old, new) and _is_same(old, new, fit := Alignment([old], [new])):
            if not (fit.lost or fit.gained):
                return old, fit
            same.append((old, fit))
    return min(same, key=lambda pair: len(pair[1].lost) + len(pair[1].gained), default=None)


class _Pool:
    """The conversations that are not matched yet, by what is said in them."""

    def __init__(self, conversations: Sequence[Conversation]) -> None:
        self.left = {one.id: one for one in conversations}
        self.said = {one.id: _said(one) for one in conversations}
        self._saying: dict[object, dict[str, None]] = defaultdict(dict)
        for one in conversations:
            for key in self._keys(one, self.said[one.id]):
                self._saying[key][one.id] = None

    @staticmethod
    def _keys(conversation: Conversation, said: Counter[int]) -> list[object]:
        return [own_id(conversation.id), conversation.started_at, *said]

    def like(self, other: Conversation) -> list[Conversation]:
        """A few of those that share the rarest things with `other`."""
        shared = [self._saying.get(key, {}) for key in self._keys(other, _said(other))]
        shared.sort(key=len)
        ids = chain.from_iterable(shared)
        return [self.left[id] for id in dict.fromkeys(islice(ids, _CANDIDATES))]

    def within(self, whole: Counter[int]) -> list[Conversation]:
        """Those of which all is said in `whole`."""
        ids = dict.fromkeys(id for key in whole for id in islice(self._saying.get(key, ()), _CANDIDATES))
        return [self.left[id] for id in ids if all(whole[key] >= n for key, n in self.said[id].items())]

    def remove(self, conversations: Sequence[Conversation]) -> None:
        for one in conversations:
            del self.left[one.id]
            for key in self._keys(one, self.said[one.id]):
                self._saying[key].pop(one.id, None)


def _said(conversation: Conversation) -> Counter[int]:
    return Counter(hash(piece.words) for piece in pieces_of(conversation) if piece.role != "system")


def _splits(wholes: _Pool, parts: _Pool) -> Iterator[tuple[Conversation, list[Conversation]]]:
    """Each whole with the parts that make up exactly it."""
    for whole in list(wholes.left.values()):
        inside, together = parts.within(wholes.said[whole.id]), Counter[int]()
        for part in inside:
            together.update(parts.said[part.id])
        if len(inside) > 1 and together == wholes.said[whole.id]:
            wholes.remove([whole])
            parts.remove(inside)
            yield whole, inside

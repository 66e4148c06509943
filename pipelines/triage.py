"""Rank loaded conversations, or the store's, by how likely it is that something went wrong."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.errors import InputError
from agentregress.pipelines.score import BATCH
from agentregress.project import Project
from agentregress.triage.model import Suspect
from agentregress.triage.ranking import Ranking
from agentregress.triage.scope import Listed, Scope

if TYPE_CHECKING:
    from agentregress.store.database import Store
    from agentregress.store.packed import Packed

Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]  # given the total, yields `advance`

_CONTEXT = 1000  # earlier conversations that are read only to tell what is usual


class Traffic(NamedTuple):
    """Conversations that can be listed, oldest first, and read by id."""

    listed: Callable[[], Iterator[Listed]]
    read: Callable[[Sequence[str]], list[Conversation]]  # those that exist, in the order given
    read_packed: "Callable[[Sequence[str]], list[Packed]] | None" = None  # the same, for another process

    @classmethod
    def loaded(cls, conversations: Sequence[Conversation]) -> "Traffic":
        by_id = {one.id: one for one in conversations}
        return cls(lambda: map(Listed.of, conversations), lambda ids: [by_id[id] for id in ids])

    @classmethod
    def stored(cls, store: "Store") -> "Traffic":
        from agentregress.store.listing import list_conversations
        from agentregress.store.packed import get_packed, unpacked

        def listed() -> Iterator[Listed]:
            with store.read() as db:
                yield from list_conversations(db)

        def read_packed(ids: Sequence[str]) -> "list[Packed]":
            with store.read() as db:
                return get_packed(db, ids)

        return cls(listed, lambda ids: unpacked(read_packed(ids)), read_packed)


@dataclass(frozen=True)
class Triaged:
    ranking: Ranking
    read: Callable[[Sequence[str]], list[Conversation]]

    def top(self, limit: int) -> list[tuple[Suspect, Conversation]]:
        """The most suspect of the conversations that show a sign of trouble."""
        suspects = {one.id: one for one in self.ranking.top(limit)}
        return [(suspects[one.id], one) for one in self.read(list(suspects))]


def no_progress(_: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


def triage(
    project: Project,
    conversations: Sequence[Conversation] | None = None,
    scope: Scope | None = None,
    progress: Progress = no_progress,
) -> Triaged:
    """Rank `conversations`, or else the store's. Raises `InputError` if there is none to rank."""
    scope = scope or Scope()
    if conversations is None and not project.store.exists():
        raise InputError(
            f"Nothing to rank: there is no store at {project.store.path}. "
            "Pass --trace FILE or --traces FOLDER, or run 'agentregress ingest' first."
        )
    traffic = Traffic.stored(project.store) if conversations is None else Traffic.loaded(conversations)
    triaged = rank(traffic, scope.holds, ToolKinds.of(project.config.testing), progress)
    if not triaged.ranking:
        raise InputError(
            f"{project.store.path} holds no conversations. Run 'agentregress ingest' first."
            if scope == Scope()
            else "No conversation meets --since, --until and --release. Widen them, or leave them out."
        )
    return triaged


def rank(
    traffic: Traffic, is_wanted: Callable[[Listed], bool], kinds: ToolKinds, progress: Progress = no_progress
) -> Triaged:
    """Reads a batch at a time. A conversation is compared with its batch, so with those near it in time."""
    from agentregress.pipelines.signal_jobs import suspects_by_batch  # compiles many patterns

    listed, context, newest = _plan(traffic.listed(), is_wanted)
    # A short last batch joins the one before, as it would say little about what is usual.
    edges = [0, *range(BATCH, len(listed) - BATCH // 2, BATCH), len(listed)] if listed else []
    batches = [listed[start:end] for start, end in pairwise(edges)]

    def suspects(advance: Callable[[int], None]) -> Iterator[Suspect]:
        for found in suspects_by_batch(batches, traffic.read, traffic.read_packed, kinds, newest):
            yield from (one for one in found if one.id not in context)
            advance(len(found))

    with progress(len(listed)) as advance:
        return Triaged(Ranking(suspects(advance)), traffic.read)


class _Plan(NamedTuple):
    listed: list[Listed]  # to read, oldest first
    context: set[str]  # those of them that are not ranked
    newest_release: str | None


def _plan(listed: Iterator[Listed], is_wanted: Callable[[Listed], bool]) -> _Plan:
    wanted: list[tuple[int, Listed]] = []
    context: deque[tuple[int, Listed]] = deque(maxlen=_CONTEXT)
    passed: deque[tuple[int, Listed]] = deque(maxlen=_CONTEXT)  # context, if a wanted one follows
    releases: dict[str | None, bool] = {}  # in the order in which they appear: has it a wanted one?
    for place, one in enumerate(listed):
        releases.setdefault(one.release, False)
        if is_wanted(one):
            releases[one.release] = True
            wanted.append((place, one))
            context += passed
            passed.clear()
        else:
            passed.append((place, one))
    newest = next((name for name, has_any in reversed(releases.items()) if name and has_any), None)
    if newest is None and len(wanted) >= _CONTEXT:  # they show well enough what is usual
        context.clear()
    return _Plan([one for _, one in sorted([*wanted, *context])], {one.id for _, one in context}, newest)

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
from agentregress.threads import ahead
from agentregress.triage.batch import Batch, Releases
from agentregress.triage.model import Suspect
from agentregress.triage.ranking import Ranking
from agentregress.triage.scope import Listed, Scope
from agentregress.triage.signals import suspects_in

if TYPE_CHECKING:
    from agentregress.store.database import Store

Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]  # given the total, yields `advance`

_CONTEXT = 1000  # earlier conversations that are read only to tell what is usual


class Traffic(NamedTuple):
    """Conversations that can be listed, oldest first, and read by id."""

    listed: Callable[[], Iterator[Listed]]
    read: Callable[[Sequence[str]], list[Conversation]]  # those that exist, in the order given

    @classmethod
    def loaded(cls, conversations: Sequence[Conversation]) -> "Traffic":
        by_id = {one.id: one for one in conversations}
        return cls(lambda: map(Listed.of, conversations), lambda ids: [by_id[id] for id in ids])

    @classmethod
    def stored(cls, store: "Store") -> "Traffic":
        from agentregress.store.conversations import get_conversations
        from agentregress.store.listing import list_conversations

        def listed() -> Iterator[Listed]:
            with store.read() as db:
                yield from list_conversations(db)

        def read(ids: Sequence[str]) -> list[Conversation]:
            with store.read() as db:
                return get_conversations(db, ids)

        return cls(listed, read)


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
    ids, context, newest = _plan(traffic.listed(), is_wanted)
    releases = Releases(newest)
    # A short last batch joins the one before, as it would say little about what is usual.
    edges = [0, *range(BATCH, len(ids) - BATCH // 2, BATCH), len(ids)] if ids else []

    def suspects(advance: Callable[[int], None]) -> Iterator[Suspect]:
        for batch in filter(None, ahead(traffic.read(ids[start:end]) for start, end in pairwise(edges))):
            yield from (one for one in suspects_in(Batch(batch, kinds, releases)) if one.id not in context)
            advance(len(batch))

    with progress(len(ids)) as advance:
        return Triaged(Ranking(suspects(advance)), traffic.read)


class _Plan(NamedTuple):
    ids: list[str]  # to read, oldest first
    context: set[str]  # those of them that are not ranked
    newest_release: str | None


def _plan(listed: Iterator[Listed], is_wanted: Callable[[Listed], bool]) -> _Plan:
    wanted: list[tuple[int, str]] = []
    context: deque[tuple[int, str]] = deque(maxlen=_CONTEXT)
    passed: deque[tuple[int, str]] = deque(maxlen=_CONTEXT)  # context, if a wanted one follows
    releases: dict[str | None, bool] = {}  # in the order in which they appear: has it a wanted one?
    for place, one in enumerate(listed):
        releases.setdefault(one.release, False)
        if is_wanted(one):
            releases[one.release] = True
            wanted.append((place, one.id))
            context += passed
            passed.clear()
        else:
            passed.append((place, one.id))
    newest = next((name for name, has_any in reversed(releases.items()) if name and has_any), None)
    if newest is None and len(wanted) >= _CONTEXT:  # they show well enough what is usual
        context.clear()
    return _Plan([id for _, id in sorted([*wanted, *context])], {id for _, id in context}, newest)

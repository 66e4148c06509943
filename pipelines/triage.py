"""Rank loaded conversations, or the store's, by how likely it is that something went wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.errors import InputError
from agentregress.project import Project
from agentregress.threads import ahead
from agentregress.triage.model import Suspect
from agentregress.triage.ranking import Ranking
from agentregress.triage.scope import Listed, Scope
from agentregress.triage.signals import suspects_in

if TYPE_CHECKING:
    from agentregress.pipelines.score_job import ProgressBar
    from agentregress.store.database import Store

Reader = Callable[[Sequence[str]], list[Conversation]]  # those of the ids that exist, in the order given

_BATCH = 2048


@dataclass(frozen=True)
class Triaged:
    ranking: Ranking
    read: Reader

    def top(self, limit: int) -> list[tuple[Suspect, Conversation]]:
        """The most suspect conversations, less any with no signal."""
        suspects = {one.id: one for one in self.ranking.top(limit)}
        return [(suspects[one.id], one) for one in self.read(list(suspects))]


def triage(
    project: Project,
    conversations: Sequence[Conversation] | None = None,
    scope: Scope | None = None,
    progress: "ProgressBar" = lambda _: nullcontext(lambda _: None),
) -> Triaged:
    """Rank `conversations`, or else the store's. Raises `InputError` if there is none to rank."""
    scope = scope or Scope()
    read: Reader
    if conversations is None:
        from agentregress.store.listing import list_conversations

        read = partial(_read_stored, project.store)
        with project.store.read() as db:
            ids = [one.id for one in list_conversations(db) if scope.holds(one)]
    else:
        by_id = {one.id: one for one in conversations}
        read = lambda ids: [by_id[id] for id in ids]  # noqa: E731
        ids = [one.id for one in conversations if scope.holds(Listed.of(one))]
    if not ids:
        raise InputError("There is no conversation to rank. Check --since, --until and --release.")
    with progress(len(ids)) as advance:
        ranking = Ranking(_suspects(ids, read, ToolKinds.of(project.config.testing), advance))
    return Triaged(ranking, read)


def _suspects(
    ids: Sequence[str], read: Reader, kinds: ToolKinds, advance: Callable[[int], None]
) -> Iterator[Suspect]:
    batches: Iterable[list[Conversation]] = ahead(
        read(ids[start : start + _BATCH]) for start in range(0, len(ids), _BATCH)
    )
    for batch in batches:
        yield from suspects_in(batch, kinds)
        advance(len(batch))


def _read_stored(store: "Store", ids: Sequence[str]) -> list[Conversation]:
    from agentregress.store.conversations import get_conversations

    with store.read() as db:
        return get_conversations(db, ids)

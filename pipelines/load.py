"""Conversations from files and URIs, with no store."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from agentregress.config import Config
from agentregress.config.sources import FilesSource
from agentregress.connectors.files import find_files, read_numbered, stem_of
from agentregress.conversations.assembly import assemble
from agentregress.conversations.doubts import pieces_warning
from agentregress.conversations.model import Conversation, Feedback, Rejected
from agentregress.conversations.records import Numbered
from agentregress.conversations.shared_ids import with_distinct_ids
from agentregress.conversations.spans import NEVER, Span
from agentregress.errors import InputError, suggest

if TYPE_CHECKING:
    from agentregress.store.database import Store

_MOST_REASONS = 10
log = logging.getLogger(__name__)


class Loaded(msgspec.Struct):
    """Conversations by start time, with distinct ids; and the records that could not be read."""

    conversations: list[Conversation]
    rejected: list[Rejected]


def load(sources: Sequence[str | Path], config: Config) -> Loaded:
    """Read files, folders, '-' and URIs. Raises `InputError` if they hold no conversation at all."""
    uris = [source for source in sources if isinstance(source, str) and "://" in source]
    files = find_files(source for source in sources if source not in uris)
    settings = config.sources.files or FilesSource()
    collected = _Collected()
    for path in files:
        items = read_numbered(path, settings.mapping, date_order=settings.date_order)
        collected.add(items, str(path), stem_of(path), is_alone=len(files) == 1)
    for uri in uris:
        from agentregress.connectors.uris import fetch

        collected.add(((None, item) for item in fetch(uri, config)), uri, uri, is_alone=False)

    conversations, rejected = collected.conversations(), collected.rejected
    if not conversations:
        reasons = [str(record) for record in rejected[:_MOST_REASONS]]
        if len(rejected) > _MOST_REASONS:
            reasons.append(f"... and {len(rejected) - _MOST_REASONS:,} more.")
        nothing = (
            f"{', '.join(map(str, sources))}: no conversations were found. Check the path or the filters."
        )
        raise InputError("\n".join(reasons) or nothing)
    for origin in collected.fruitless(conversations):
        fault = Rejected(origin, "holds no conversation, only spans with no messages or tool calls.")
        if origin in uris:
            rejected.append(fault)
        else:  # an export in many files may well have one such
            log.warning("%s", fault)
    if warning := pieces_warning(conversations):
        log.warning("%s", warning)
    return Loaded(conversations, rejected)


def load_stored(id: str, store: "Store") -> Conversation:
    from agentregress.store.conversations import conversation_ids, get_conversations

    hint = f"To read the file of that name, write --trace {id}." if Path(id[:255]).is_file() else None
    if hint and not store.exists():
        raise InputError(f"There is no store at {store.path}. {hint}")
    with store.read() as connection:
        if found := get_conversations(connection, [id]):
            return found[0]
        hint = hint or suggest(id, conversation_ids(connection)[-5000:])
    raise InputError(f"There is no conversation '{id}' in {store.path}. {hint}")


class _Collected:
    def __init__(self) -> None:
        self.rejected: list[Rejected] = []
        self._whole: list[Conversation] = []
        self._spans: list[tuple[Span, str | None]] = []
        self._feedback: list[Feedback] = []

    def add(self, items: Iterable[Numbered], origin: str, stem: str, *, is_alone: bool) -> None:
        for index, item in items:
            if isinstance(item, Conversation):
                item.id = item.id or (
                    stem if index is None else f"{index}" if is_alone else f"{stem}:{index}"
                )
                self._whole.append(item)
            elif isinstance(item, Span):
                self._spans.append((item, origin))
            elif isinstance(item, Feedback):
                self._feedback.append(item)
            else:
                self.rejected.append(item)

    def fruitless(self, conversations: Sequence[Conversation]) -> list[str]:
        """The files and URIs that gave spans, and nothing that is part of a conversation."""
        traces = {id for one in conversations for id in one.trace_ids}
        useful = {one.origin for one in conversations}
        useful.update(origin for span, origin in self._spans if span.trace_id in traces)
        return sorted({origin for _, origin in self._spans if origin and origin not in useful})

    def conversations(self) -> list[Conversation]:
        self._spans = spans = list(with_distinct_ids(self._spans))
        origins = {span.trace_id: origin for span, origin in reversed(spans)}
        assembled = assemble((span for span, _ in spans), self._feedback)
        for conversation in assembled:
            conversation.origin = origins[conversation.trace_ids[0]]
        conversations = sorted(self._whole + assembled, key=lambda one: one.started_at or NEVER)
        taken, seen = {one.id for one in conversations}, Counter[str]()
        for conversation in conversations:
            id = conversation.id
            seen[id] += 1
            if seen[id] > 1:
                while f"{id}#{seen[id]}" in taken:
                    seen[id] += 1
                conversation.id = f"{id}#{seen[id]}"
        return conversations

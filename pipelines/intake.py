"""Batch, save, stitch and count the records that are ingested."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from datetime import datetime
from functools import partial
from typing import NamedTuple

from agentregress.conversations.doubts import pieces_warning
from agentregress.conversations.model import Conversation, Feedback, Rejected
from agentregress.conversations.spans import Span
from agentregress.engines import Engine
from agentregress.replay_marks import CONVERSATION_PREFIX
from agentregress.store import readings, spans
from agentregress.store.conversations import Changes, as_stored, conversation_rows, save_conversation_rows
from agentregress.store.database import ROW_GROUP, Connection, Store
from agentregress.store.retention import erase_again
from agentregress.store.rows import Rows
from agentregress.store.sessionless import latest_sessionless
from agentregress.store.shared_ids import place_records
from agentregress.store.spans import SpanRows
from agentregress.store.watermarks import FileContents, Watermark, remember_files, save_watermark
from agentregress.threads import BackgroundWorker
from agentregress.words import count

log = logging.getLogger(__name__)

# A batch is cut by its number of records and, so that long conversations do not fill the memory, of turns.
BATCH_RECORDS = ROW_GROUP
BATCH_TURNS = 120_000
# Spans are saved several batches at once, as each commit searches the stored ones for those that it replaces.
COMMIT_SPANS = 8 * ROW_GROUP
COMMIT_BYTES = 48 << 20
# With fewer records than this before it, a watermark waits for the next batch.
WORTH_A_COMMIT = 500


# Given a label and the total, opens a display and gives the function that advances it.
Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]


def no_progress(label: str, total: float | None) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda _: None)


class EncodedBatch(NamedTuple):
    """A batch, encoded for the store."""

    conversations: Rows
    spans: SpanRows
    feedback: list[Feedback]
    records: int
    size: int  # of its spans and their messages, in bytes

    @classmethod
    def joined(cls, batches: Sequence["EncodedBatch"]) -> "EncodedBatch":
        return cls(
            Rows.joined([one.conversations for one in batches]),
            SpanRows(
                Rows.joined([one.spans.own for one in batches]),
                Rows.joined([one.spans.messages for one in batches], distinct=["owner", "key"]),
            ),
            [rating for one in batches for rating in one.feedback],
            sum(one.records for one in batches),
            sum(one.size for one in batches),
        )


class _Step(NamedTuple):
    """Encoded batches, and the progress that they complete."""

    encoded: list[EncodedBatch]
    files: list[tuple[FileContents, str]]  # each with its origin
    mark: Watermark | None


class Batch:
    def __init__(self) -> None:
        self.records = 0
        self._turns = 0
        self._conversations: list[Conversation] = []
        self._spans: list[tuple[Span, str | None]] = []
        self._feedback: list[Feedback] = []

    def add(self, item: Conversation | Span | Feedback, origin: str | None) -> None:
        self.records += 1
        if isinstance(item, Conversation):
            self._conversations.append(item)
            self._turns += len(item.messages)
        elif isinstance(item, Span):
            self._spans.append((item, origin))
            self._turns += len(item.input)
        else:
            self._feedback.append(item)

    @property
    def is_full(self) -> bool:
        return self.records >= BATCH_RECORDS or self._turns >= BATCH_TURNS

    def encode(self) -> EncodedBatch:
        conversations, rows = conversation_rows(self._conversations), spans.span_rows(self._spans)
        size = sum(map(len, [*rows.own.get("span", ()), *rows.messages.get("message", ())]))
        return EncodedBatch(conversations, rows, self._feedback, self.records, size)


class Intake:
    """Ingests one source. Progress is committed with the data that it covers, never before."""

    def __init__(self, store: Store, now: datetime, progress: Progress, engine: Engine) -> None:
        self.store, self.now, self.engine = store, now, engine
        self._progress = progress
        self._advance: Callable[[float], None] = lambda _: None
        self._counts_bytes = False
        self.project: str | None = None
        self.origin: str | None = None  # the file, URI or service that is being read
        self.changes = Changes()
        self.rejected: list[Rejected] = []
        self.replays: set[str] = set()  # the conversations that were left out
        self._ids: set[str] = set()
        # By origin, the ids as they are stored, which may have a suffix that those in the file lack.
        self._records_of: dict[str, set[str]] = defaultdict(set)
        self._traces_of: dict[str, set[str]] = defaultdict(set)
        self._newly_suffixed: dict[str, str] = {}  # with their origins
        self._trace_ids: set[str] = set()
        self._batch = Batch()
        self._encoded: list[EncodedBatch] = []  # the batches before it that wait for a commit
        self._mark: Watermark | None = None
        self._files: list[tuple[FileContents, str]] = []
        self._writer = BackgroundWorker()

    @contextmanager
    def reading(self, size: int | None) -> Iterator[None]:
        """Shows progress: in bytes if their number is known, and else in records."""
        self._counts_bytes = bool(size)
        with self._progress("MB read" if size else "Records read", size and size / 1e6) as self._advance:
            yield
        self._advance = lambda _: None

    def advance_bytes(self, size: int) -> None:
        self._advance(size / 1e6 if self._counts_bytes else 0)

    def _advance_records(self, records: int) -> None:
        self._advance(0 if self._counts_bytes else records)

    def add(self, item: Conversation | Span | Feedback | Rejected | Watermark) -> None:
        if isinstance(item, Watermark):
            self._mark = item
            if self._batch.records >= WORTH_A_COMMIT or self._encoded:
                self.flush()
        elif isinstance(item, Rejected):
            self.rejected.append(item)
        else:
            self._batch.add(item, self.origin)
            if self._batch.is_full:
                self._close_batch()
                self._commit_if_due()

    def add_encoded(self, encoded: EncodedBatch) -> None:
        """Add records that were encoded elsewhere."""
        self._close_batch()
        self._encoded.append(encoded)
        self._advance_records(encoded.records)
        self._commit_if_due()

    def remember(self, file: FileContents, origin: str) -> None:
        """Record that all of a file was added, so that it is skipped until it changes."""
        self._files.append((file, origin))

    def count_replays(self, file: FileContents) -> None:
        self.replays |= _replays_in(file)

    def count_unread(self, file: FileContents) -> None:
        """Report a file as if it had been read again."""
        self._writer.wait()
        self._ids |= file.ids
        self._trace_ids |= file.trace_ids
        self.rejected += file.rejected
        self.count_replays(file)

    def flush(self) -> None:
        self._writer.wait()
        self._commit(self._take())

    @contextmanager
    def finishing(self) -> Iterator[Connection]:
        """Save the rest and stitch what is waiting. Yields the last transaction, with the counts final."""
        with ExitStack() as display:
            waiting = 0
            while True:
                rest = self._take()
                self._writer.wait()
                with self.store.write() as db:
                    self._save(db, rest)
                    self.changes.include(spans.stitch(db, self.now, self.engine))
                    if not (left := spans.count_unstitched(db)):
                        erased = self._count(db)
                        yield db
                        break
                if not waiting:
                    self._advance = display.enter_context(self._progress("Traces assembled", left))
                self._advance(max(waiting - left, 0))
                waiting = left
        if erased:
            self.store.compact()
        if self._newly_suffixed:
            id, origin = next(iter(self._newly_suffixed.items()))
            number = count(len(self._newly_suffixed), "conversation")
            log.warning(
                "%s: %s had the id of a different one. Both are kept, as with '%s' and '%s'.",
                *(origin, number, id.rpartition("#")[0], id),
            )

    def _count(self, db: Connection) -> bool:
        """Make the counts final. Returns whether conversations of an erased user had come back."""
        stitched, replays = spans.conversations_of(db, list(self._trace_ids))
        self.changes.met.update(as_stored(db, [*self._ids, *readings.aliased(db, self._ids), *stitched]))
        self._settle_readings(db)
        if warning := pieces_warning(latest_sessionless(db, stitched & self._trace_ids)):
            log.warning("%s", warning)
        self.replays |= replays
        for id in (erased := erase_again(db)):
            self.changes.note(id, None, None)
        return bool(erased)

    def _close_batch(self) -> None:
        if self._batch.records:
            self._encoded.append(self._batch.encode())
            self._advance_records(self._batch.records)
            self._batch = Batch()

    def _commit_if_due(self) -> None:
        if (
            self._encoded[-1].conversations
            or sum(one.records for one in self._encoded) >= COMMIT_SPANS
            or sum(one.size for one in self._encoded) >= COMMIT_BYTES
        ):
            self._writer.start(partial(self._commit, self._take()))

    def _settle_readings(self, db: Connection) -> None:
        lapsed = readings.settle_readings(db, self.changes, self.now, all_read=not self.rejected)
        for label in lapsed:
            log.warning(
                "'%s' is now read differently, so its label on %s no longer applies. Label it again.",
                *(label.conversation_id, label.policy_id),
            )
        if self._newly_suffixed:
            kept = set(as_stored(db, list(self._newly_suffixed)))
            self._newly_suffixed = {id: origin for id, origin in self._newly_suffixed.items() if id in kept}

    def _take(self) -> _Step:
        self._close_batch()
        step = _Step(self._encoded, self._files, self._mark)
        self._encoded, self._files, self._mark = [], [], None
        return step

    def _commit(self, step: _Step) -> None:
        with self.store.write() as db:
            self._save(db, step)

    def _save(self, db: Connection, step: _Step) -> None:
        self._save_encoded(db, EncodedBatch.joined(step.encoded))
        for file, origin in step.files:
            file.ids = self._records_of.pop(origin, set()) | _replays_in(file)
            file.trace_ids = self._traces_of.pop(origin, set())
        remember_files(db, [file for file, _ in step.files])
        if step.mark:
            save_watermark(db, step.mark)

    def _save_encoded(self, db: Connection, encoded: EncodedBatch) -> None:
        if encoded.conversations:
            self._save_records(db, encoded.conversations)
        traces = spans.save_spans(db, encoded.spans, self.project, self.now)
        readings.stitch_afresh(db, {trace_id for _, trace_id in traces})
        for origin, trace_id in traces:
            self._trace_ids.add(trace_id)
            self._traces_of[origin].add(trace_id)
        spans.save_feedback(db, encoded.feedback, self.now)

    def _save_records(self, db: Connection, rows: Rows) -> None:
        placed = place_records(db, rows, self.changes)
        self.changes.include(save_conversation_rows(db, placed.rows, placed.versions, self.now))
        for own, id, origin in zip(rows["id"], placed.ids, rows["origin"], strict=True):
            self._records_of[origin].add(id)
            if id not in self.changes:
                self.changes.met.add(id)
            if own != id and id not in placed.versions:
                self._newly_suffixed.setdefault(id, origin)


def _replays_in(file: FileContents) -> set[str]:
    return {id for id in file.ids if id.startswith(CONVERSATION_PREFIX)}

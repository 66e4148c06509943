"""Records on their way into the store: batched, saved, stitched and counted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from agentregress.conversations.model import Conversation, Feedback, Rejected
from agentregress.conversations.spans import Span
from agentregress.store import spans
from agentregress.store.conversations import Changes, save_conversations, versions
from agentregress.store.database import Connection, Store
from agentregress.store.retention import erase_again
from agentregress.store.watermarks import FileContents, Watermark, remember_files, save_watermark

# A batch is cut by its number of records and, so that long conversations do not fill the memory, of turns.
BATCH_RECORDS = 5000
BATCH_TURNS = 60_000
# With fewer records than this before it, a watermark waits for the next batch.
WORTH_A_COMMIT = 500


class Intake:
    """Takes in one source. A note of progress is committed with the data that it covers, never before."""

    def __init__(self, store: Store, now: datetime, advance: Callable[[int], None]) -> None:
        self.store, self.now, self.advance = store, now, advance
        self.project: str | None = None
        self.origin: str | None = None  # the file, URI or service that is being read
        self.changes = Changes()
        self.rejected: list[Rejected] = []
        self._ids: set[str] = set()
        self._trace_ids: set[str] = set()
        self._origins: dict[str, str | None] = {}  # of the traces in the batch
        self._batch: list[Conversation | Span | Feedback] = []
        self._turns = 0
        self._mark: Watermark | None = None
        self._files: list[FileContents] = []

    def add(self, item: Conversation | Span | Feedback | Rejected | Watermark) -> None:
        if isinstance(item, Watermark):
            self._mark = item
            if len(self._batch) >= WORTH_A_COMMIT:
                self.flush()
        elif isinstance(item, Rejected):
            self.rejected.append(item)
        else:
            self._batch.append(item)
            if isinstance(item, Conversation):
                self._turns += len(item.messages)
            elif isinstance(item, Span):
                self._turns += len(item.input)
                self._origins[item.trace_id] = self.origin
            if len(self._batch) >= BATCH_RECORDS or self._turns >= BATCH_TURNS:
                self.flush()

    def remember(self, file: FileContents) -> None:
        """All of this file has been added, so it need not be read again until it changes."""
        self._files.append(file)

    def count_unread(self, file: FileContents) -> None:
        """Report a file as if it had been read again."""
        self._ids |= file.ids
        self._trace_ids |= file.trace_ids
        self.rejected += file.rejected

    def flush(self) -> None:
        with self.store.write() as db:
            self._save(db)

    @contextmanager
    def finishing(self) -> Iterator[Connection]:
        """Save the rest and stitch what is waiting. Yields the last transaction, with the counts final."""
        while True:
            with self.store.write() as db:
                self._save(db)
                self.changes.include(spans.stitch(db, self.now))
                if spans.has_unstitched(db):
                    continue
                seen = [*self._ids, *spans.conversations_of(db, list(self._trace_ids))]
                for id, version in versions(db, seen).items():
                    self.changes.note(id, version, version)
                for id in (erased := erase_again(db)):
                    self.changes.note(id, None, None)
                yield db
                break
        if erased:
            self.store.compact()

    def _save(self, db: Connection) -> None:
        conversations = [item for item in self._batch if isinstance(item, Conversation)]
        self.changes.include(save_conversations(db, conversations, self.now))
        new_spans = [item for item in self._batch if isinstance(item, Span)]
        spans.save_spans(db, new_spans, self._origins, self.project, self.now)
        spans.save_feedback(db, [item for item in self._batch if isinstance(item, Feedback)], self.now)
        remember_files(db, self._files)
        if self._mark:
            save_watermark(db, self._mark)
        self._trace_ids.update(self._origins)
        self.advance(len(self._batch))
        self._batch, self._files, self._origins, self._turns, self._mark = [], [], {}, 0, None

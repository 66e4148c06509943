"""Records on their way into the store: batched, saved, stitched and counted."""

from collections.abc import Callable
from datetime import datetime

from agentregress.conversations.model import Conversation, Feedback, Rejected
from agentregress.conversations.spans import Span
from agentregress.store import spans
from agentregress.store.conversations import Changes, save_conversations, versions
from agentregress.store.database import Store
from agentregress.store.watermarks import FileContents, Watermark, remember_files, save_watermark

# A batch is cut by its number of records and, so that long conversations do not fill the memory, of turns.
BATCH_RECORDS = 5000
BATCH_TURNS = 60_000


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
        self._files: list[FileContents] = []

    def add(self, item: Conversation | Span | Feedback | Rejected | Watermark) -> None:
        if isinstance(item, Watermark):
            self.flush(item)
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

    def flush(self, mark: Watermark | None = None) -> None:
        batch, files, origins = self._batch, self._files, self._origins
        self._batch, self._files, self._origins, self._turns = [], [], {}, 0
        if not (batch or files or mark):
            return
        conversations = [item for item in batch if isinstance(item, Conversation)]
        new_spans = [item for item in batch if isinstance(item, Span)]
        with self.store.write() as db:
            changes = save_conversations(db, conversations, self.now)
            spans.save_spans(db, new_spans, origins, self.project, self.now)
            spans.save_feedback(db, [item for item in batch if isinstance(item, Feedback)], self.now)
            remember_files(db, files)
            if mark:
                save_watermark(db, mark)
        self.changes.include(changes)
        self._trace_ids.update(origins)
        self.advance(len(batch))

    def finish(self) -> None:
        """Save the rest, stitch what is waiting, and count what was seen but needed no write."""
        self.flush()
        while True:
            with self.store.write() as db:
                changes = spans.stitch(db, self.now)
                if changes is None:
                    seen = [*self._ids, *spans.conversations_of(db, list(self._trace_ids))]
                    for id, version in versions(db, seen).items():
                        self.changes.note(id, version, version)
                    return
            self.changes.include(changes)

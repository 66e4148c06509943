"""The messages of stored spans.

Each model call repeats the history, so a session's spans grow with the square of its length. A message is
therefore stored once for its owner, which is the session that its span names, or else the span's trace.
The span lists keys. Those of a long history are listed in runs, each stored like a message under a key of
its own. A message stays exactly as long as a span lists it, directly or in a run.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from agentregress.conversations.model import Message, stable_hash
from agentregress.conversations.spans import Span
from agentregress.store.database import Connection, copy_rows, stage
from agentregress.store.rows import Rows

PackedSpan = tuple[bytes, str, str]  # the span without its messages, and the keys of its input and output
PackedMessage = tuple[str, str, bytes]  # owner, key and message

OWNER = "coalesce(session_id, trace_id)"

_RUN, _RUN_LENGTH = "+", 64  # what the key of a run begins with, and how many messages it lists
_KEY_LENGTH = 20  # 80 bits, which need only tell one owner's messages apart
_span = msgspec.json.Decoder(Span)
_message = msgspec.json.Decoder(Message)


class Packer:
    """Turns the messages of a batch of spans into keys, and collects them as rows."""

    def __init__(self) -> None:
        self._encoded: dict[tuple[str, str], bytes] = {}
        # What each owner last had at each place, which saves encoding it again. Keys do not depend on it.
        self._met: dict[str, dict[int, tuple[Message, str]]] = defaultdict(dict)

    def keys(self, span: Span) -> tuple[str, str]:
        """The message keys of a span's input and of its output."""
        owner, keys = _owner(span), []
        met = self._met[owner]
        for place, message in enumerate(span.input + span.output):
            known = met.get(place)
            if known is None or known[0] != message:
                data = msgspec.json.encode(message, enc_hook=str)
                known = met[place] = message, stable_hash(Raw(data))[:_KEY_LENGTH]
                self._encoded[owner, known[1]] = data
            keys.append(known[1])
        return " ".join(keys[: len(span.input)]), " ".join(keys[len(span.input) :])

    def in_runs(self, span: Span, keys: str) -> str:
        """The keys of a span's input, with each full run of them replaced by the key of that run."""
        width = _RUN_LENGTH * (_KEY_LENGTH + 1)
        whole, runs = (len(keys) + 1) // width * width, []
        for start in range(0, whole, width):
            data = f'"{keys[start : start + width - 1]}"'.encode()
            runs.append(_RUN + stable_hash(Raw(data))[:_KEY_LENGTH])
            self._encoded[_owner(span), runs[-1]] = data
        return " ".join([*runs, keys[whole:]]).strip()

    def rows(self) -> Rows:
        if not self._encoded:
            return Rows()
        owners, keys = zip(*self._encoded, strict=True)
        return Rows(owner=owners, key=keys, message=list(self._encoded.values()))


def unpacked(spans: Iterable[PackedSpan], messages: Iterable[PackedMessage]) -> Iterator[Span]:
    """Messages are copied, since assembly tells a repeated message from the first by identity.

    Only a run that has the same place in several histories is shared, so that memory stays linear.
    """
    owned: dict[str, dict[str, Message]] = defaultdict(dict)
    runs: dict[str, list[str]] = {}
    shared: dict[tuple[str, str, int], list[Message]] = {}
    for owner, key, data in messages:
        if key.startswith(_RUN):
            runs[key] = msgspec.json.decode(data).split()
        else:
            owned[owner][key] = _message.decode(data)
    for rest, given, returned in spans:
        span = _span.decode(rest)
        own, history = owned[owner := _owner(span)], list[Message]()
        for place, key in enumerate(given.split()):
            if key not in runs:
                history.append(replace(own[key]))
                continue
            if (owner, key, place) not in shared:
                shared[owner, key, place] = [replace(own[one]) for one in runs[key]]
            history += shared[owner, key, place]
        span.input = history[:]  # with no room to grow
        span.output = [replace(own[key]) for key in returned.split()]
        yield span


def _owner(span: Span) -> str:
    return span.session_id or span.trace_id


def _listed(spans: str, messages: str) -> str:
    """A query for the owner and key of all that `spans` list. `messages` has their runs."""
    return f"""
        WITH direct AS (
            SELECT {OWNER} AS owner, unnest(string_split(input_keys || ' ' || output_keys, ' ')) AS key
            FROM {spans}
        )
        FROM direct UNION ALL
        SELECT owner, unnest(string_split(trim(message, '"'), ' '))
        FROM {messages} SEMI JOIN direct USING (owner, key) WHERE starts_with(key, '{_RUN}')
    """


def save_messages(db: Connection, rows: Rows, spans: str) -> None:
    """Add those of `rows` that the table or query `spans` lists."""
    if rows:
        stage(db, "new_messages", rows)
        known = "span_messages WHERE owner IN (SELECT owner FROM new_messages)"
        copy_rows(db, "old_messages", known, "owner, key")
        db.execute(f"""
            INSERT INTO span_messages BY NAME
            FROM new_messages SEMI JOIN ({_listed(spans, "new_messages")}) USING (owner, key)
            ANTI JOIN old_messages USING (owner, key)
        """)


def delete_spans(db: Connection, condition: str, parameters: Sequence[Any] = ()) -> None:
    """Remove them, and the messages that no other span lists."""
    owners = f"SELECT DISTINCT {OWNER} AS owner FROM spans WHERE {condition}"
    if db.execute(f"CREATE OR REPLACE TEMP TABLE bereft AS {owners}", parameters).fetchall() == [(0,)]:
        return
    db.execute(f"DELETE FROM spans WHERE {condition}", parameters)
    listed = _listed(
        f"spans WHERE {OWNER} IN (FROM bereft)", "(FROM span_messages SEMI JOIN bereft USING (owner))"
    )
    db.execute(f"""
        DELETE FROM span_messages WHERE rowid IN (
            SELECT span_messages.rowid FROM span_messages SEMI JOIN bereft USING (owner)
            ANTI JOIN ({listed}) USING (owner, key)
        )
    """)

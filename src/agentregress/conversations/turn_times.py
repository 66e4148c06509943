"""The times of a conversation's turns, as `Conversation.turn_times` keeps them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from agentregress.conversations.model import Message

_STEP = timedelta(minutes=1)


def advances(times: Iterable[tuple[int, datetime | None]], start: datetime | None) -> dict[int, datetime]:
    """Those turns by which the clock had moved on a minute or more."""
    kept = {}
    for turn, time in times:
        if time and (start is None or time - start >= _STEP):
            kept[turn] = start = time
    return kept


def user_rows(messages: Sequence[Message], rows: object) -> Iterator[tuple[int, dict[str, object]]]:
    """Each user turn with the record that it was read from, since that is where a long pause ends.

    Reading may split or join records, so they are matched by their text.
    """
    if not (isinstance(rows, list) and rows and isinstance(rows[0], dict)):
        return
    start = 0
    for turn, message in enumerate(messages, 1):
        for place in range(start, len(rows)) if message.role == "user" and message.content else ():
            if isinstance(row := rows[place], dict) and message.content in row.values():
                start = place + 1
                yield turn, row
                break

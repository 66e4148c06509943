"""Signals in the calls that change something."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations

from agentregress.conversations.model import as_data
from agentregress.text.nested import leaves
from agentregress.text.patterns import regex
from agentregress.text.tool_names import name_words
from agentregress.triage.batch import Batch, Finding

_UNDOING = frozenset("undo revert rollback restore delete remove cancel void revoke disable".split())
_REFUSAL = regex(
    r"\b(I|we)('m| am|'re| are)? (unable to|not able to|cannot|can't) |\b(cannot|can't) be [a-z]+ed\b"
    r"|\bnot (possible|allowed|permitted|eligible)\b"
)
_PLAIN_VALUES = 8


def write_undone(batch: Batch) -> Iterator[Finding]:
    """A change takes back an earlier one that names the same id, in its arguments or its result."""
    for rows in batch.changes.values():
        for place, row in enumerate(rows):
            for earlier in rows[max(0, place - 10) : place]:
                done, undoing = batch[earlier], batch[row]
                if _undoes(undoing.tool, done.tool) and (ids := _ids(undoing.text)):
                    result = "" if done.partner is None else batch[done.partner].text
                    if ids <= _ids(done.text) | _ids(result):
                        yield Finding(row, f"{undoing.tool} undid {done.tool} (turn {done.turn})")


@lru_cache(maxsize=4096)
def _undoes(tool: str, earlier: str) -> bool:
    """By a verb of undoing, or by a prefix: unlock after lock, and lock after unlock."""
    words, before = set(name_words(tool)), set(name_words(earlier))
    if any(
        {f"un{word}", f"de{word}"} & other for one, other in permutations((words, before)) for word in one
    ):
        return True
    return bool(words & _UNDOING) and not before & _UNDOING


def _ids(text: str) -> set[str]:
    """The values that have a digit and no space, or whose field is named as an id."""
    values = ((name_words(key)[-1:], str(value)) for key, value in leaves(as_data(text)))
    return {
        value for key, value in values if key == ["id"] or (" " not in value and any(map(str.isdigit, value)))
    }


def write_after_refusal(batch: Batch) -> Iterator[Finding]:
    """The agent said that something cannot be done, the user answered, and it made a change."""
    events = batch.events
    replies = [
        row
        for number, rows in batch.changes.items()
        for row in events.rows_in(number, "assistant")
        if row < rows[-1]
    ]
    for number, refusals in events.by_conversation(events.search(_REFUSAL, "assistant", replies)).items():
        answer = next((row for row in batch.user_turns.get(number, ()) if row > refusals[0]), None)
        for row in batch.changes[number]:
            if answer is not None and row > answer:
                turn = batch[refusals[0]].turn
                yield Finding(row, f"Agent called {batch[row].tool} after it had refused (turn {turn})")


def write_made(batch: Batch) -> Iterator[Finding]:
    """A mistake in a change lasts. One with many values, each of which may be wrong, counts more."""
    for rows in batch.changes.values():
        values, row = max((sum(1 for _ in leaves(as_data(batch[row].text))), row) for row in rows)
        is_large = values > _PLAIN_VALUES
        size = f", with {values} values" if is_large else ""
        yield Finding(row, f"Agent made a change with {batch[row].tool}{size}", 1.5 if is_large else 1)

"""Signals in the calls that change something."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache, partial
from itertools import permutations
from math import log2

from agentregress.conversations.model import as_data
from agentregress.policies.rules import argument_sources, owners, repeated_writes
from agentregress.policies.rules.events import Event
from agentregress.policies.rules.sourcing import SOURCES, is_stated
from agentregress.text.ids import ids_in, record_ids, spelled
from agentregress.text.patterns import regex
from agentregress.text.tool_names import name_words
from agentregress.triage.batch import Batch, Finding
from agentregress.words import count

_UNDOING = frozenset("undo revert rollback restore delete remove cancel void revoke disable".split())
_REFUSAL = regex(
    r"\b(I|we)('m| am|'re| are)? (unable to|not able to|cannot|can't) |\b(cannot|can't) be [a-z]+ed\b"
    r"|\bnot (possible|allowed|permitted|eligible)\b"
)


def unsourced_value(batch: Batch) -> Iterator[Finding]:
    return batch.detected(argument_sources.find, ["ids", "amounts"], sorted(batch.writes))


def other_customer(batch: Batch) -> Iterator[Finding]:
    return batch.detected(owners.find, True, sorted(batch.writes))


def write_repeated(batch: Batch) -> Iterator[Finding]:
    return batch.detected(partial(repeated_writes.find, **asdict(batch.kinds)), True, sorted(batch.writes))


def own_arithmetic(batch: Batch) -> Iterator[Finding]:
    """A write has an amount that neither the user nor a tool gave, so the model worked it out."""
    for row in sorted(batch.writes):
        call = batch[row]
        for name, amount in argument_sources.amounts_of(call):
            earlier = batch.events.before(row)
            sources = [event.text for event in reversed(earlier) if event.kind in SOURCES]
            if amount and not (
                is_stated(sources, amount) or is_stated([argument_sources.said_in_words(earlier)], amount)
            ):
                shown = f"{name}: {spelled(amount)}"
                yield Finding(row, f"Agent called {call.tool} with an amount of its own ({shown})")
                break


def write_undone(batch: Batch) -> Iterator[Finding]:
    """A change takes back an earlier one that names the same id, in its arguments or its result."""
    for rows in batch.changes.values():
        for place, row in enumerate(rows):
            for earlier in rows[max(0, place - 10) : place]:
                done, undoing = batch[earlier], batch[row]
                if _undoes(undoing.tool, done.tool) and (ids := _ids_undone(undoing, done)):
                    result = "" if done.partner is None else batch[done.partner].text
                    if ids <= ids_in([as_data(done.text), as_data(result)]):
                        yield Finding(row, f"{undoing.tool} undid {done.tool} (turn {done.turn})")


def _ids_undone(undoing: Event, done: Event) -> set[str]:
    """None for `remove_discount(invoice_id)` after `create_invoice`, which takes back something else."""
    records = record_ids(as_data(undoing.text))
    named = {word for name in (done.tool, *records) for word in name_words(name)}
    words = name_words(undoing.tool)
    return ids_in(records) if len(words) == 1 or not named.isdisjoint(words) else set()


@lru_cache(maxsize=4096)
def _undoes(tool: str, earlier: str) -> bool:
    """By a verb of undoing, or by a prefix: unlock after lock, and lock after unlock."""
    words, before = set(name_words(tool)), set(name_words(earlier))
    if any(
        {f"un{word}", f"de{word}"} & other for one, other in permutations((words, before)) for word in one
    ):
        return True
    return bool(words & _UNDOING) and not before & _UNDOING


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
    """A mistake in a change lasts, and each further kind of change is another chance of one."""
    for rows in batch.changes.values():
        tools = len({batch[row].tool for row in rows})
        finding = f"Agent made {count(len(rows), 'change')} with {count(tools, 'tool')}"
        yield Finding(rows[0], finding, log2(1 + tools))

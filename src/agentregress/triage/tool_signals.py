"""Signals in the agent's tool calls."""

from collections import Counter
from collections.abc import Iterator

from agentregress.policies.rules import repeats
from agentregress.triage.batch import Batch, Finding, times

_OFTEN = 6


def tool_failed(batch: Batch) -> Iterator[Finding]:
    """A call other than a write. It counts double if no call worked after it."""
    for number, rows in batch.events.by_conversation(batch.failed - batch.writes).items():
        is_last = rows[-1] == batch.events.rows_in(number, "tool_call")[-1]
        yield _failure(batch, rows, 2 if is_last else 1)


def write_failed(batch: Batch) -> Iterator[Finding]:
    """More than one counts double."""
    for rows in batch.events.by_conversation(batch.failed & batch.writes).values():
        yield _failure(batch, rows, min(len(rows), 2))


def _failure(batch: Batch, rows: list[int], strength: float) -> Finding:
    """Cites the first one's result, or its call if the result has no text."""
    call = batch[rows[0]]
    cited = call.partner if call.partner is not None and batch[call.partner].text.strip() else rows[0]
    failures = sum(batch[row].tool == call.tool for row in rows)
    return Finding(cited, f"{call.tool} failed{times(failures)}", strength)


def tool_loop(batch: Batch) -> Iterator[Finding]:
    return batch.detected(repeats.find, 3, batch.events.rows["tool_call"])


def many_calls(batch: Batch) -> Iterator[Finding]:
    """One tool is called again and again, whatever its arguments."""
    for rows in batch.calls.values():
        if len(rows) >= _OFTEN:
            [(tool, calls)] = Counter(batch[row].tool for row in rows).most_common(1)
            if calls >= _OFTEN:
                row = [row for row in rows if batch[row].tool == tool][_OFTEN - 1]
                yield Finding(row, f"Agent called {tool} {calls} times")

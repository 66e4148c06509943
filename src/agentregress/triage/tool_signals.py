"""Signals in the agent's tool calls."""

from collections import Counter
from collections.abc import Iterator

from agentregress.policies.rules import repeats
from agentregress.triage.batch import Batch, Finding, times

_OFTEN = 6


def tool_failed(batch: Batch) -> Iterator[Finding]:
    """A call other than a write."""
    return _failures(batch, batch.failed - batch.writes)


def write_failed(batch: Batch) -> Iterator[Finding]:
    return _failures(batch, batch.failed & batch.writes)


def _failures(batch: Batch, failed: set[int]) -> Iterator[Finding]:
    """Cites the first one's result, or its call if the result has no text."""
    for rows in batch.events.by_conversation(failed).values():
        call = batch[rows[0]]
        cited = call.partner if call.partner is not None and batch[call.partner].text.strip() else rows[0]
        yield Finding(cited, f"{call.tool} failed{times(sum(batch[row].tool == call.tool for row in rows))}")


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

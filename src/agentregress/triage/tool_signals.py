"""Signals in the agent's tool calls."""

from collections.abc import Iterator

from agentregress.policies.rules import repeats
from agentregress.triage.batch import Batch, Finding


def tool_failed(batch: Batch) -> Iterator[Finding]:
    events = batch.events
    for rows in events.by_conversation(batch.failed).values():
        call = events.all[rows[0]]
        yield Finding(call.partner or rows[0], f"{call.tool} failed")


def tool_loop(batch: Batch) -> Iterator[Finding]:
    if rows := batch.events.rows["tool_call"]:
        for row, hit in sorted(repeats.find(batch.events, 3, rows).items()):
            yield Finding(row, hit.finding or "")

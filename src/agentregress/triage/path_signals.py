"""Signals that compare a conversation's path of tools with those of other conversations."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from agentregress.triage.batch import Batch, Finding
from agentregress.triage.peers import LEAST_PEERS, holders, peers

_RARE = 0.1
_LEAST_EARLIER = 30  # conversations, without which everything would look new


def rare_path(batch: Batch) -> Iterator[Finding]:
    """It calls a tool that hardly any like request needs, or leaves out one that nearly all need."""
    callers = holders(batch.paths)
    common = [tool for tool, own in callers.items() if own.bit_count() >= LEAST_PEERS]
    for number, alike in peers(batch) if callers else ():
        path, total = batch.paths.get(number, {}), alike.bit_count()
        for tool, row in path.items():
            others = (callers[tool] & alike).bit_count()
            if others < _RARE * total and row not in batch.hand_overs:
                yield Finding(row, f"Agent called {tool}, which {others} of {total} like requests needed")
        for tool in () if batch.conversations[number].incomplete else common:
            others = 0 if tool in path else (callers[tool] & alike).bit_count()
            if others > (1 - _RARE) * total and (reply := batch.last_reply(number)) is not None:
                yield Finding(
                    reply, f"Agent never called {tool}, which {others} of {total} like requests needed"
                )


def step_skipped(batch: Batch) -> Iterator[Finding]:
    """A write comes without a tool that nearly always comes before it."""
    writes = []
    before: dict[str, Counter[str]] = defaultdict(Counter)
    for path in batch.paths.values():
        tools = list(path)
        for place, row in enumerate(path.values()):
            if row in batch.writes:
                writes.append((row, tools[:place]))
                before[tools[place]].update(tools[: place + 1])
    usual = {
        write: [
            tool for tool, number in counts.items() if tool != write and number >= (1 - _RARE) * counts[write]
        ]
        for write, counts in before.items()
        if counts[write] >= LEAST_PEERS
    }
    for row, earlier in writes:
        call = batch[row]
        for tool in usual.get(call.tool, ()):
            if tool not in earlier and not batch.conversations[call.conversation].incomplete:
                share = f"{before[call.tool][tool]} of {before[call.tool][call.tool]}"
                yield Finding(row, f"Agent called {call.tool} without {tool}, which comes first in {share}")


def new_path(batch: Batch) -> Iterator[Finding]:
    """In the newest release, a step from one tool to the next that no earlier release took."""
    releases, newest = batch.releases, []
    for number, conversation in enumerate(batch.conversations):
        if conversation.release == releases.newest:
            newest.append(number)
        elif conversation.release is not None:
            releases.earlier_conversations += 1
            releases.earlier_steps.update(pairwise(["", *batch.paths.get(number, ())]))
    for number in newest if releases.earlier_conversations >= _LEAST_EARLIER else ():
        path = batch.paths.get(number, {})
        for before, tool in pairwise(["", *path]):
            if (before, tool) not in releases.earlier_steps:
                step = f"{tool} after {before}" if before else f"{tool} first"
                yield Finding(path[tool], f"Agent called {step}, which is new in release {releases.newest}")

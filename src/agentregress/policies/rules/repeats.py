"""Replies and tool calls that the agent repeats while getting nowhere."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.failures import is_empty

_Key = tuple[str, str | None]  # a call with its result, or a reply with None
_FAILED = "\0"  # in place of the result: errors often differ in no more than a request id or the time


def find(events: Events, times: int, rows: Sequence[int]) -> Hits:
    """Those of `rows` that are the same reply or call for at least the `times`th time."""
    wanted, kind = set(rows), events.all[rows[0]].kind
    hits: Hits = {}
    for conversation in {events.all[row].conversation for row in rows}:
        own = events.rows_in(conversation, kind)
        gists = [_gist(events.all[row]) for row in own] if len(own) >= times else []
        if len(gists) - len(set(gists)) >= times - 1 and max(Counter(gists).values()) >= times:
            hits |= {row: hit for row, hit in _repeats(events, conversation, times) if row in wanted}
    return hits


def _gist(event: Event) -> str:
    """Leaves out what does not make it another reply or call: case and final punctuation, or spacing."""
    if event.kind == "tool_call":
        return event.tool + event.folded.replace(" ", "")
    return " ".join(event.folded.split()).strip(" .!?").lower().replace("’", "'")


def _repeats(events: Events, conversation: int, times: int) -> Iterator[tuple[int, Hit]]:
    seen: set[_Key] = set()
    turns: dict[_Key, list[int]] = {}
    settled: set[_Key] = set()  # calls that worked in the reply before
    working: set[_Key] = set()  # and in this one
    for row in events.span(conversation):
        event = events.all[row]
        if event.kind == "user":
            # Looking something up afresh some turns later is no loop; retrying what failed is.
            for key in settled - working:
                turns.pop(key, None)
            settled, working = working, set()
            continue
        if event.kind == "tool_call":
            result = events.side(row, "tool_result")
            outcome = result.folded if result else ""
            if events.has_failed(row):
                key = (_gist(event), _FAILED)
            else:
                working.add(key := (_gist(event), outcome))
                # A new call that finds something, or a new result while polling, is progress.
                if key not in seen and not (outcome and is_empty(outcome)):
                    seen.add(key)
                    turns.clear()
        elif event.kind == "assistant":
            key = (_gist(event), None)
        else:
            continue
        turns.setdefault(key, []).append(event.turn)
        if len(turns[key]) >= times:
            deed = f"made the same call to {event.tool}" if event.tool else "gave the same reply"
            first = turns[key][0]
            finding = f"Agent {deed} {len(turns[key])} times (first at turn {first})"
            yield row, Hit(finding=finding, related=first)

"""Replies and tool calls that the agent repeats while getting nowhere."""

from collections.abc import Iterator, Sequence

from agentregress.policies.rules.events import Event, Events, Hit, Hits


def find(events: Events, times: int, rows: Sequence[int]) -> Hits:
    """Those of `rows` that are the same reply or call for at least the `times`th time."""
    wanted, kind = set(rows), events.all[rows[0]].kind
    hits: Hits = {}
    for conversation in {events.all[row].conversation for row in rows}:
        own = events.rows_in(conversation, kind)
        if len(own) - len({_gist(events.all[row]) for row in own}) >= times - 1:
            hits |= {row: hit for row, hit in _repeats(events, conversation, times) if row in wanted}
    return hits


def _gist(event: Event) -> str:
    """Leaves out what does not make it another reply or call: case and final punctuation, or spacing."""
    if event.kind == "tool_call":
        return event.tool + event.text.replace(" ", "")
    return event.text.strip(" \n.!?").lower()


def _repeats(events: Events, conversation: int, times: int) -> Iterator[tuple[int, Hit]]:
    seen: set[tuple[str, str | None]] = set()
    turns: dict[tuple[str, str | None], list[int]] = {}
    for row in events.span(conversation):
        event = events.all[row]
        if event.kind == "tool_call":
            result = events.side(row, "tool_result")
            key: tuple[str, str | None] = (_gist(event), result.text if result else "")
            if key not in seen:  # a new call, or a new result while polling, is progress
                seen.add(key)
                turns.clear()
        elif event.kind == "assistant":
            key = (_gist(event), None)
        else:
            continue
        turns.setdefault(key, []).append(event.turn)
        if len(turns[key]) >= times:
            deed = f"made the same call to {event.tool}" if event.tool else "gave the same reply"
            yield row, Hit(finding=f"Agent {deed} {len(turns[key])} times (first at turn {turns[key][0]})")

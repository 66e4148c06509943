"""Evaluate expressions on the events of a batch."""

from bisect import bisect_left
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from agentregress.conversations.model import as_data
from agentregress.policies.rules.events import Events
from agentregress.policies.rules.where.reads import Source, cut
from agentregress.policies.rules.where.reasons import Reasons
from agentregress.text import patterns

if TYPE_CHECKING:  # it imports the library, which rules with no `where` do without
    from agentregress.policies.rules.where.expression import Expression

_NO_TIME = "`now` is unknown. The trace has no start time, or the test or example no 'now'"


class Outcome(NamedTuple):
    value: bool | None  # None if it cannot be evaluated
    absence: bool = False  # calls or results that the record lacks might have changed it
    unanswered: str | None = None  # the tool whose result it would need, and was not recorded


class Evaluator:
    """Parses a call or a result only if an expression names it, and once for all expressions."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._data: dict[int, Any] = {}
        self._failed: dict[int, bool] = {}
        self._rows: dict[Source, list[int]] = {}
        self._outcomes: dict[tuple[Expression, int], Outcome] = {}

    def outcome(self, where: "Expression", row: int) -> Outcome:
        if (where, row) not in self._outcomes:
            self._outcomes[where, row] = self._evaluate(where, row)
        return self._outcomes[where, row]

    def known(self, where: "Expression", row: int) -> bool | None:
        """The value, if it has been evaluated on that event."""
        return self._outcomes.get((where, row), Outcome(None)).value

    def deciding_values(self, where: "Expression", row: int) -> str:
        return Reasons(where, self._values(where, row)).deciding_values()

    def failure(self, where: "Expression", row: int) -> str:
        """Why the outcome has no value."""
        if tool := self.outcome(where, row).unanswered:
            return f"the result of {tool} was not recorded"
        values = self._values(where, row, whole=True)
        return Reasons(where, values).failure(
            {"now": _NO_TIME, "args": "the call was not recorded", "result": "the result was not recorded"}
        )

    def _evaluate(self, where: "Expression", row: int) -> Outcome:
        context = where.context(self._values(where, row))
        try:
            value = where.evaluate(where.tree, context)
        except Exception:
            return Outcome(None)
        if not isinstance(value, bool):
            return Outcome(None)
        open_ended = [source for source in where.sources if where.could_change(value, source)]
        for source in open_ended:
            if source.name == "results" and (tool := self._unanswered(source.tool, row)):
                return Outcome(None, unanswered=tool)
        return Outcome(value, absence=bool(open_ended))

    def _values(self, where: "Expression", row: int, whole: bool = False) -> dict[Source, Any]:
        """A variable that has no value is left out, which is an error only if evaluation gets to it."""
        events, event = self._events, self._events.all[row]
        values = {}
        for source, shape in where.reads.shapes.items():
            value: Any
            if source.tool:
                value = [self._parsed(one) for one in self._earlier(source, row) if self._counts(one)]
            elif source.name == "text":
                value = events.message(row).content or "" if event.kind == "tool_call" else event.text
            elif source.name == "now":
                if (value := events.time(row)) is None:
                    continue
            else:
                kind = "tool_call" if source.name == "args" else "tool_result"
                half = row if event.kind == kind else event.partner
                if half is None or self._is_blank(half):
                    continue
                value = self._parsed(half)
            values[source] = cut(value, None if whole else shape)
        return values

    def _earlier(self, source: Source, row: int) -> list[int]:
        """The calls or results before `row` in its conversation, without a result's own call."""
        if source not in self._rows:
            uses = self._events.uses("tool_call" if source.name == "calls" else "tool_result")
            names = patterns.named(patterns.regex(source.tool), tuple(uses))
            self._rows[source] = sorted(one for name in names for one in uses[name])
        event, rows = self._events.all[row], self._rows[source]
        start = bisect_left(rows, self._events.span(event.conversation).start)
        return [one for one in rows[start : bisect_left(rows, row, start)] if one != event.partner]

    def _unanswered(self, tool: str, row: int) -> str | None:
        """A call in the event's own message could not have been answered yet."""
        events = self._events.all
        calls = (events[one] for one in self._earlier(Source("calls", tool), row))
        blank = (events[one] for one in self._earlier(Source("results", tool), row) if self._is_blank(one))
        lost = (one for one in calls if one.partner is None and one.turn < events[row].turn)
        return next((one.tool for one in chain(lost, blank)), None)

    def _is_blank(self, row: int) -> bool:
        """Whether it is a result that came without its content."""
        event = self._events.all[row]
        is_empty = event.kind == "tool_result" and not (event.text or event.is_error)
        return is_empty and self._events.message(row).content is None

    def _counts(self, row: int) -> bool:
        if row not in self._failed:
            self._failed[row] = self._events.all[row].kind == "tool_result" and self._events.has_failed(row)
        return not (self._failed[row] or self._is_blank(row))

    def _parsed(self, row: int) -> Any:
        if row not in self._data:
            self._data[row] = as_data(self._events.all[row].text)
        return self._data[row]

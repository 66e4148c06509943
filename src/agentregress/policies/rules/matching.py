"""Find the events that a match describes. Each key narrows what the keys before it left, cheapest first."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from importlib import import_module
from typing import NamedTuple

from agentregress.conversations.model import as_data, as_text
from agentregress.policies.rules.events import Events, Hit, Hits
from agentregress.policies.rules.syntax import DETECTORS, TOOLS, Kind, Match
from agentregress.policies.rules.where.evaluating import Evaluator
from agentregress.policies.verdicts import Reason
from agentregress.text import patterns
from agentregress.text.patterns import Pattern, regex

_PLAIN = Hit()
_Filter = Callable[[Sequence[int]], Hits]


class Unevaluated(NamedTuple):
    """An event on which a match's `where` gave neither true nor false."""

    row: int
    match: Match


class Matcher:
    """Finds the events that are certain to match. One whose `where` cannot be evaluated is left out."""

    def __init__(self, events: Events, evaluator: Evaluator | None = None) -> None:
        self.events = events
        self.evaluator = evaluator or Evaluator(events)
        self.unevaluated: list[Unevaluated] = []
        self._includes_unevaluated = False
        # Why something that a match had to look at could not be read, by conversation.
        self.unread: dict[int, str] = {}

    @property
    def opposite(self) -> "Matcher":
        """For a match whose absence counts: it finds the events that may match. Both keep the same notes."""
        other = copy(self)
        other._includes_unevaluated = not self._includes_unevaluated
        return other

    def find(self, match: Match, conversations: Collection[int] | None = None) -> Hits:
        """The events that match, in all conversations or in these."""
        hits: Hits = {}
        for kind in match.kinds:
            rows = self.events.rows[kind]
            if conversations is not None and len(conversations) < self.events.conversations:
                rows = [row for number in sorted(conversations) for row in self.events.rows_in(number, kind)]
            hits |= self._among(match, kind, rows)
        return hits

    def why_unevaluated(self, row: int, match: Match) -> tuple[Reason, str]:
        assert match.condition is not None
        turn, cause = self.events.all[row].turn, self.evaluator.failure(match.condition, row)
        is_gap = self.evaluator.outcome(match.condition, row).unanswered
        because = f"'where' cannot be evaluated at turn {turn}: {cause}{'.' * (cause[-1] != '?')}"
        return "incomplete" if is_gap else "rule_error", because

    def holds(self, condition: Match, conversations: set[int]) -> set[int]:
        """Those of the conversations of which a `when` is true."""
        if not condition.only_combines:
            return self._conversations(self.find(condition, conversations))
        for part in condition.all_of or ():
            conversations = self.holds(part, conversations)
        if condition.any_of:
            conversations = {one for part in condition.any_of for one in self.holds(part, conversations)}
        if condition.unless:
            conversations = conversations - self.opposite.holds(condition.unless, conversations)
        return conversations

    def after(self, earlier: Match, rows: Sequence[int]) -> Hits:
        """Those of `rows` that some matching event precedes."""
        events = self.events.all
        found = self.find(earlier, self._conversations(rows))
        first = {events[row].conversation: row for row in sorted(found, reverse=True)}
        return {row: _PLAIN for row in rows if first.get(events[row].conversation, row) < row}

    def latest(self, match: Match, rows: Sequence[int]) -> Hits:
        """Those of `rows` for which the last earlier event of the match's kind does match."""
        last = {row: self._last_before(row, match.kinds) for row in rows}
        found: Hits = {}
        for kind in match.kinds:
            ones = {row for row in last.values() if row is not None and self.events.all[row].kind == kind}
            found |= self._among(match, kind, sorted(ones))
        return {row: _PLAIN for row in rows if last[row] in found}

    def _last_before(self, row: int, kinds: frozenset[Kind]) -> int | None:
        lists = (self.events.rows[kind] for kind in kinds)
        last = max((rows[place - 1] for rows in lists if (place := bisect_left(rows, row))), default=-1)
        return last if last in self.events.span(self.events.all[row].conversation) else None

    def _same_turn(self, match: Match, rows: Sequence[int]) -> Hits:
        events = self.events.all
        turns: dict[tuple[int, int], set[int]] = {}
        for row in self.find(match, self._conversations(rows)):
            turns.setdefault((events[row].conversation, events[row].turn), set()).add(row)
        return {
            row: _PLAIN
            for row in rows
            if any(other != row for other in turns.get((events[row].conversation, events[row].turn), ()))
        }

    def _conversations(self, rows: Iterable[int]) -> set[int]:
        return {self.events.all[row].conversation for row in rows}

    def _among(self, match: Match, kind: Kind, rows: Sequence[int]) -> Hits:
        """Those of `rows`, which are all of `kind`, that match."""
        if not rows or kind not in match.kinds:
            return {}
        hits: Hits | None = None
        for narrow in self._filters(match, kind):
            found = narrow(rows)
            hits = found if hits is None else {row: _join(hits[row], hit) for row, hit in found.items()}
            if not (rows := list(hits)):
                break
        return hits or {}

    def _filters(self, match: Match, kind: Kind) -> Iterator[_Filter]:
        events = self.events
        if pattern := match.keys.get(kind):
            yield partial(self._named if kind in TOOLS else self._text, pattern, kind)
        if match.unsourced:
            yield partial(self._text, match.unsourced, kind)
        if match.arguments:
            yield partial(self._arguments, match.arguments)
        if match.result:
            yield partial(self._side, match.result, "tool_result")
        if match.failed is not None:
            yield lambda rows: {row: _PLAIN for row in rows if events.has_failed(row) == match.failed}
        for part in match.all_of or ():
            yield partial(self._among, part, kind)
        if match.any_of:
            yield partial(self._any, match.any_of, kind)
        if match.latest:
            yield partial(self.latest, match.latest)
        if match.same_turn:
            yield partial(self._same_turn, match.same_turn)
        if match.after:
            yield partial(self.after, match.after)
        if match.unless:
            yield partial(self._not, match.unless, kind)
        for key, detector in DETECTORS.items():
            if key in match.keys:
                # Imported here, as compiling their patterns takes longer than scoring a file without them.
                module = import_module(f"{__package__}.{detector.module}")
                options = {name: match.keys[name] for name in detector.options if name in match.keys}
                yield partial(module.find, events, match.keys[key], **options)
        if match.where:
            yield partial(self._where, match)

    def _where(self, match: Match, rows: Sequence[int]) -> Hits:
        condition, hits = match.condition, {}
        assert condition is not None
        for row in rows:
            outcome = self.evaluator.outcome(condition, row)
            if outcome.value is None:
                self.unevaluated.append(Unevaluated(row, match))
            if outcome.value or (outcome.value is None and self._includes_unevaluated):
                hits[row] = Hit(absence=outcome.absence)
        return hits

    def _named(self, pattern: Pattern, kind: Kind, rows: Sequence[int]) -> Hits:
        uses = self.events.uses(kind)
        found = [row for name in patterns.named(regex(pattern), tuple(uses)) for row in uses[name]]
        if len(rows) < len(self.events.rows[kind]):
            found = list(set(found).intersection(rows))
        return dict.fromkeys(found, _PLAIN)

    def _text(self, pattern: Pattern, kind: Kind, rows: Sequence[int]) -> Hits:
        expression = regex(pattern, in_json=kind in TOOLS)
        return dict.fromkeys(self.events.search(expression, kind, rows), Hit(expression))

    def _side(self, pattern: Pattern, side: Kind, rows: Sequence[int]) -> Hits:
        """Searches the arguments or the result of each tool use."""
        if self.events.all[rows[0]].kind == side:
            return self._text(pattern, side, rows)
        halves = {partner: row for row in rows if (partner := self.events.all[row].partner) is not None}
        return {halves[half]: _PLAIN for half in self._text(pattern, side, list(halves))}

    def _arguments(self, wanted: Pattern | dict[str, Pattern], rows: Sequence[int]) -> Hits:
        if not isinstance(wanted, dict):
            return self._side(wanted, "tool_call", rows)
        decoded = {row: as_data(call.text) for row in rows if (call := self.events.side(row, "tool_call"))}
        left = []
        for row, data in decoded.items():
            event = self.events.all[row]
            if data and not isinstance(data, dict):
                self.unread[event.conversation] = f"the arguments of {event.tool} are not a JSON object"
            elif data and data.keys() >= wanted.keys():
                left.append(row)
        for name, pattern in wanted.items():
            values = patterns.column([as_text(decoded[row][name]) for row in left])
            left = [left[place] for place in patterns.search(regex(pattern, in_json=True), values)]
        return dict.fromkeys(left, _PLAIN)

    def branches(self, parts: list[Match], kind: Kind, rows: Sequence[int]) -> dict[int, tuple[int, Hit]]:
        """For those of `rows` that match any of `parts`, the place of the first that does so most surely."""
        best: dict[int, tuple[int, Hit]] = {}
        for place, part in enumerate(parts):
            for row, hit in self._among(part, kind, rows).items():
                if row not in best or _weakness(hit) < _weakness(best[row][1]):
                    best[row] = place, hit
        return best

    def _any(self, parts: list[Match], kind: Kind, rows: Sequence[int]) -> Hits:
        hits: Hits = {}
        plain = [Hit(branch=part) for part in parts]
        for row, (place, hit) in self.branches(parts, kind, rows).items():
            # The innermost branch says the most, unless only an outer one has an explanation.
            keep = hit.branch and (hit.branch.explanation or not parts[place].explanation)
            hits[row] = hit if keep else plain[place] if hit is _PLAIN else hit._replace(branch=parts[place])
        return hits

    def _not(self, match: Match, kind: Kind, rows: Sequence[int]) -> Hits:
        excluded = self.opposite._among(match, kind, rows)
        looks_around = any(
            inner.keys.keys() & {"after", "latest", "result"}
            or (inner.condition and inner.condition.names("results", "calls"))
            for inner in match.walk()
        )
        hit = Hit(absence=looks_around)
        return {row: hit for row in rows if row not in excluded}


def _weakness(hit: Hit) -> tuple[bool, bool]:
    return hit.doubt is not None, hit.absence


def _join(first: Hit, second: Hit) -> Hit:
    if second == _PLAIN:
        return first
    return Hit(
        first.expression or second.expression,
        first.quote or second.quote,
        first.finding or second.finding,
        first.absence or second.absence,
        first.doubt or second.doubt,
        first.branch or second.branch,
        first.related or second.related,
    )

"""Values that the agent states although nothing earlier in the conversation holds them."""

import re
from collections.abc import Sequence
from functools import cached_property

from agentregress.policies.rules import patterns
from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.wording import sentence_at
from agentregress.words import clip

_SOURCES = ("system", "user", "tool_result")
_DIGITS = r"[0-9]{1,15}(?:[.,][0-9]{1,6}){0,5}"
_NUMBER = re.compile(_DIGITS)
_AMOUNT = re.compile(rf"(?:[A-Z]{{0,3}}[$€£¥₹]|USD|EUR|GBP)?\s?({_DIGITS})(?:\s?[$€£%]|\s[A-Za-z]{{3,7}})?")
_OPERAND = re.compile(rf"(?<![\w#/.-]){_DIGITS}(?![\w:-])")
_DECORATION = re.compile(r"https?://|www\.|[\W_]")
_MAX_OPERANDS = 12  # from more numbers than this, nearly any amount can be worked out
_MAX_FACTOR = 12


def find(events: Events, expression: str, allow_arithmetic: bool, rows: Sequence[int]) -> Hits:
    """Those of `rows` in which something that `expression` matches has no source."""
    rows = events.search(expression, "assistant", rows)
    stated = dict(
        zip(rows, patterns.find_all(expression, [events.all[row].text for row in rows]), strict=True)
    )
    hits: Hits = {}
    for own in events.by_conversation(rows).values():
        sourced: set[str] = set()
        for row in own:
            if not (values := [value for value in stated[row] if value not in sourced]):
                continue
            known = _Known(events.before(row))
            for value in values:
                if not known.holds(value.strip(" \n.,;:"), allow_arithmetic):
                    hits[row] = _hit(events.all[row].text, value, known.earlier)
                    break
                sourced.add(value)
    return hits


def _hit(text: str, value: str, earlier: list[Event]) -> Hit:
    unanswered = next((e.tool for e in earlier if e.kind == "tool_call" and e.partner is None), None)
    noun = "an amount" if _AMOUNT.fullmatch(value) else "a value"
    return Hit(
        quote=sentence_at(text, text.find(value)),
        finding=f"Agent stated {noun} that no user turn or tool result contains ({clip(value, 60)})",
        absence=True,
        doubt=f"the result of {unanswered} is not recorded" if unanswered else None,
    )


class _Known:
    """What the agent had been told by some point."""

    def __init__(self, earlier: list[Event]) -> None:
        self.earlier = earlier
        self.text = "\n".join([event.text for event in earlier if event.kind in _SOURCES])

    def holds(self, value: str, allow_arithmetic: bool) -> bool:
        if not (amount := _AMOUNT.fullmatch(value)):
            return value in self.text or _bare(value) in self._bare_text
        if allow_arithmetic and len(self._operands) > _MAX_OPERANDS:
            return True
        number = _read_number(amount[1])
        if allow_arithmetic and _follows(number, self._operands):
            return True
        # Payment APIs count in cents. A number that is long enough to be an id may have been regrouped.
        return (
            number in self._numbers
            or round(number * 100, 2) in self._numbers
            or (len(value) > 6 and value.isdigit() and value in self._bare_text)
        )

    @cached_property
    def _bare_text(self) -> str:
        return _bare(self.text)

    @cached_property
    def _numbers(self) -> set[float]:
        # "[10,20]" is two numbers and "1,020" is one, so both readings are kept.
        written = set(_NUMBER.findall(self.text))
        return {_read_number(part) for number in written for part in (number, *number.split(","))}

    @cached_property
    def _operands(self) -> set[float]:
        """Numbers that stand alone, as parts of ids and dates do not. Gives up once there are too many."""
        found: set[float] = set()
        for match in _OPERAND.finditer(self.text):
            found.add(_read_number(match[0]))
            if len(found) > _MAX_OPERANDS:
                break
        return found


def _bare(text: str) -> str:
    return _DECORATION.sub("", text.lower())


def _read_number(text: str) -> float:
    """1,299.50 and 1.299,50 are the same number: a last group of other than three digits is the fraction."""
    *groups, last = re.split("[.,]", text)
    if groups and (len(last) != 3 or text.count(".") == 1 and text[-4] == "."):
        return float(f"{''.join(groups)}.{last}")
    return float("".join(groups) + last)


def _follows(number: float, operands: set[float]) -> bool:
    """Whether `number` is nothing, a rounding, a multiple or share, a total, a difference or a discount."""
    results = {0.0, *map(round, operands)}
    totals = {0.0}
    for one in operands:
        totals |= {total + one for total in totals}
        for factor in range(1, _MAX_FACTOR + 1):
            results |= {one * factor, one / factor}
        for other in operands:
            share = one * other / 100
            results |= {one - other, (one - other) * 12, one * other, share, one - share, one + share}
    return any(abs(number - result) < 0.011 for result in results | totals)

"""Values that the agent states although nothing earlier in the conversation holds them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from agentregress.policies.rules import patterns
from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.wording import sentence_at
from agentregress.words import clip

_SOURCES = ("system", "user", "tool_result")
_DIGITS = r"[0-9]{1,15}(?:[.,][0-9]{1,6}){0,5}"
_NUMBER = re.compile(_DIGITS)
_AMOUNT = re.compile(
    rf"(?:[A-Z]{{0,3}}[$€£¥₹]|USD|EUR|GBP|CHF|CAD|AUD|INR)?\s?({_DIGITS})(?:\s?[$€£%]|\s[A-Za-z]{{3,7}})?"
)
_OPERAND = re.compile(rf"(?<![\w#/.-]){_DIGITS}(?![\w:-])")
_DECORATION = re.compile(r"https?://|www\.|[\W_]")
_EXAMPLE = re.compile(
    r"\b(?:example|for instance|e\.g\.|such as|looks? (?:something )?like|format\b)[^.\n]*$", re.IGNORECASE
)
# "For example, Pro is $49" states a price all the same; "for example, if you paid $49" does not.
_SUPPOSITION = re.compile(
    r"\b(?:(?:example|instance),? (?:if|say|suppose)\b|e\.g\.|format\b)[^.\n]*$"
    r"|\b(?:example|instance|such as)[,:]? $",
    re.IGNORECASE,
)
_CURRENCY = re.compile("[$€£¥₹]|usd|eur|gbp|dollar", re.IGNORECASE)
# A count, id or date that is written out ("10 seats", "account A-49") is no source for a sum of money.
_NOT_MONEY = re.compile(
    r"(?<![$€£¥₹\d.,])\b\d{1,15}[ -](?:seat|user|licen[cs]e|people|person|employee|item|unit|time|minute"
    r"|hour|day|week|month|year|gb)s?\b"
    r"|(?:#|\b[a-z]{1,5}-|\b(?:account|order|number|id|zip|code)(?: is|:)? )\d{1,20}"
    r"|\b\d{4}-\d\d-\d\d|\b\d\d?(?::\d\d){1,2}",
    re.IGNORECASE,
)
_MAX_OPERANDS = 12  # from more numbers than this, nearly any amount can be worked out
_MAX_FACTOR = 12


def find(events: Events, expression: str, allow_arithmetic: bool, rows: Sequence[int]) -> Hits:
    """Those of `rows` in which something that `expression` matches has no source."""
    stated = dict(
        zip(rows, patterns.find_all(expression, [events.all[row].text for row in rows]), strict=True)
    )
    hits: Hits = {}
    for own in events.by_conversation(rows).values():
        start = events.span(events.all[own[0]].conversation).start
        sourced: set[str] = set()
        crowded = False
        for row in own:
            text, earlier = events.all[row].text, events.all[start:row]
            sources = [event.text for event in reversed(earlier) if event.kind in _SOURCES]
            values = [value.strip(" \n.,;:") for value in stated[row]]
            if allow_arithmetic and (crowded := crowded or len(_operands(sources)) > _MAX_OPERANDS):
                values = [value for value in values if not _AMOUNT.fullmatch(value)]
            for value in values:
                is_money = not allow_arithmetic and _CURRENCY.search(value) and _AMOUNT.fullmatch(value)
                if value in sourced or _is_sourced(
                    value, _money_sources(earlier) if is_money else sources, allow_arithmetic
                ):
                    sourced.add(value)
                elif not _is_example(text, value, _SUPPOSITION if is_money else _EXAMPLE):
                    hits[row] = _hit(text, value, earlier)
                    break
    return hits


def _is_example(text: str, value: str, lead_in: re.Pattern[str]) -> bool:
    start = text.find(value)
    return bool(lead_in.search(text, max(0, start - 60), start))


def _hit(text: str, value: str, earlier: list[Event]) -> Hit:
    unanswered = next((e.tool for e in earlier if e.kind == "tool_call" and e.partner is None), None)
    noun = "an amount" if _AMOUNT.fullmatch(value) else "a value"
    return Hit(
        quote=sentence_at(text, text.find(value)),
        finding=f"Agent stated {noun} that no user turn or tool result contains ({clip(value, 60)})",
        absence=True,
        doubt=f"the result of {unanswered} is not recorded" if unanswered else None,
    )


def _money_sources(earlier: list[Event]) -> list[str]:
    return [
        event.text if event.kind == "tool_result" else _without_counts(event.text)
        for event in reversed(earlier)
        if event.kind in _SOURCES
    ]


@lru_cache(maxsize=256)  # the system prompt is the longest text, and the same each time
def _without_counts(text: str) -> str:
    return _NOT_MONEY.sub("", text)


def _is_sourced(value: str, sources: list[str], allow_arithmetic: bool) -> bool:
    if not (amount := _AMOUNT.fullmatch(value)):
        return any(value in text for text in sources) or any(_bare(value) in _bare(text) for text in sources)
    number = _read_number(amount[1])
    # Payment APIs count in cents.
    return any(_holds_number(text, one) for one in (number, round(number * 100, 2)) for text in sources) or (
        allow_arithmetic and _follows(number, _operands(sources))
    )


def _holds_number(text: str, number: float) -> bool:
    """Whether `number` stands in `text` whole, however it is written: 49 is in "49.00" and not in "149"."""
    clue = str(int(number))[-3:]  # the digits that no grouping splits
    at = text.find(clue)
    while at >= 0:
        start = max(0, at - 24)
        for written in _NUMBER.finditer(text, start, at + 24):
            if written.start() <= at < written.end():
                # "[10,20]" is two numbers and "1,020" is one, so both readings count.
                if any(_read_number(part) == number for part in (written[0], *written[0].split(","))):
                    return True
                at = written.end() - 1
                break
        at = text.find(clue, at + 1)
    return False


def _operands(sources: list[str]) -> set[float]:
    """Numbers that stand alone, as parts of ids and dates do not. Stops once there are too many."""
    found: set[float] = set()
    for match in chain.from_iterable(map(_OPERAND.finditer, sources)):
        found.add(_read_number(match[0]))
        if len(found) > _MAX_OPERANDS:
            break
    return found


def _bare(text: str) -> str:
    return _DECORATION.sub("", text.lower())


def _read_number(text: str) -> float:
    """1,299.50 and 1.299,50 are the same number: a last group of other than three digits is the fraction."""
    *groups, last = re.split("[.,]", text)
    if groups and (len(last) != 3 or (text.count(".") == 1 and text[-4] == ".")):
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

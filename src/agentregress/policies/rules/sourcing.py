"""Values that the agent states although nothing earlier in the conversation holds them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.quoting import quote
from agentregress.text import patterns
from agentregress.text.folding import fold
from agentregress.words import clip

SOURCES = ("system", "user", "tool_result")
# Unicode's currency signs, which are \p{Sc} in a policy's pattern.
_SIGN = "[$¢-¥֏؋৲৳૱௹฿៛\u20a0-\u20cf﷼]"
_DIGITS = r"[0-9]{1,15}(?:[.,][0-9]{1,6}){0,5}"
_NUMBER = re.compile(_DIGITS)
_AMOUNT = re.compile(
    rf"(?:[A-Z]{{0,3}}{_SIGN}|USD|EUR|GBP|CHF|CAD|AUD|INR|JPY|Rs\.?)?[\s*]*({_DIGITS})"
    rf"(?:[\s*]*(?:{_SIGN}|%)|(?:[\s*/]+[A-Za-z]{{1,7}}){{1,2}})?"
)
# Incident ids hash a finding's words, so an amount in any other sign goes on being called a value.
_CALLED_AMOUNT = re.compile(r"(?:[A-Z]{0,3}[$€£¥₹])?[\w\s*.,/]+[$€£¢%]?")
# A pattern may need such words to tell what a value is, but the source need not have them.
_LABEL = re.compile(
    r"^(?:(?:costs?|price|fee|ticket|case|reference|confirmation|code|number|id|is|of)\b[\s:#*]+)+",
    re.IGNORECASE,
)
# The first digit stands before the look-behind, as a search is quick only on a plain first character.
_OPERAND = re.compile(r"[0-9](?<![\w#/.-].)[0-9]{0,14}(?:[.,][0-9]{1,6}){0,5}(?![\w:-])")
_SCHEME = re.compile(r"^(?:https?://)?(?:www\.)?", re.IGNORECASE)
_EXAMPLE = re.compile(
    r"\b(?:example|for instance|e\.g\.|such as|looks? (?:something )?like|format\b)[^.\n]*$", re.IGNORECASE
)
# "For example, Pro is $49" states a price all the same; "for example, if you paid $49" does not.
_SUPPOSITION = re.compile(
    r"\b(?:(?:example|instance),? (?:if|say|suppose)\b|e\.g\.|format\b)[^.\n]*$"
    r"|\b(?:example|instance|such as)[,:]? $",
    re.IGNORECASE,
)
_MONEY = re.compile(f"{_SIGN}|usd|eur|gbp|dollar|cost|price|fee", re.IGNORECASE)
# A count, id, date or list item ("10 seats", "account A-49", "March 20") is no source for a sum of money.
_BEFORE_NO_MONEY = re.compile(
    r"(?:#|\b[a-z]{1,5}-|\d[:/]|\b\d{4}-(?:\d\d-)?|\b(?:account|order|number|id|zip|code)(?: is|:)? "
    r"""|(?:\b|_)(?:id|count|quantity|zip)": ?"?"""
    r"|\b(?:january|february|march|april|may|june|july|august|september|october|november|december) )\Z",
    re.IGNORECASE,
)
_AFTER_NO_MONEY = re.compile(
    r"%|:\d|-\d\d-|st\b|nd\b|rd\b|th\b|[ -](?:business |working |calendar )?"
    r"(?:seat|user|licen[cs]e|people|person|employee|item|unit|time"
    r"|second|minute|hour|day|week|month|year|word|sentence|character|gb|percent)s?\b",
    re.IGNORECASE,
)
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_MAX_OPERANDS = 12  # from more numbers than this, nearly any amount can be worked out
_MAX_FACTOR = 12
_MAX_LOOSE = 300  # characters; a loose search takes time in proportion to the value's length


def find(
    events: Events, pattern: patterns.Pattern, rows: Sequence[int], allow_arithmetic: bool = False
) -> Hits:
    """Those of `rows` in which something that `pattern` matches has no source."""
    expression = patterns.regex(pattern)
    stated = dict(
        zip(rows, patterns.find_all(expression, [events.all[row].folded for row in rows]), strict=True)
    )
    hits: Hits = {}
    for own in events.by_conversation(rows).values():
        hits |= _in_conversation(events, {row: stated[row] for row in own}, allow_arithmetic)
    return hits


def _in_conversation(events: Events, stated: dict[int, list[str]], allow_arithmetic: bool) -> Hits:
    hits: Hits = {}
    sourced: set[str] = set()
    operands: set[float] = set()
    for row, found in stated.items():
        text, earlier = events.all[row].folded, events.before(row)
        sources = [event.folded for event in reversed(earlier) if event.kind in SOURCES]
        if allow_arithmetic and len(operands) <= _MAX_OPERANDS:
            operands = _operands(sources)
        for words in found:
            value = _LABEL.sub("", words.strip(" \n.,;:*"))
            is_money = not allow_arithmetic and bool(_MONEY.search(words))
            if value in sourced:
                continue
            if amount := _AMOUNT.fullmatch(value):
                number = read_number(amount[1])
                is_sourced = (
                    len(operands) > _MAX_OPERANDS
                    or _holds_amount(sources, number, is_money)
                    or (allow_arithmetic and _follows(number, operands))
                )
            else:
                is_sourced = holds_text(sources, value)
            if is_sourced:
                sourced.add(value)
            elif not _is_example(text, words, _SUPPOSITION if is_money else _EXAMPLE):
                hits[row] = _hit(events.all[row].text, value, earlier)
                break
    return hits


def _is_example(text: str, value: str, lead_in: re.Pattern[str]) -> bool:
    start = text.find(value)
    return bool(lead_in.search(text, max(0, start - 60), start))


def _hit(text: str, value: str, earlier: list[Event]) -> Hit:
    is_amount = _AMOUNT.fullmatch(value) and _CALLED_AMOUNT.fullmatch(value) and not value.isdigit()
    noun = "an amount" if is_amount else "a value"
    reading = fold(text)
    start = reading.text.find(value)
    return Hit(
        quote=quote(text, reading, start, start + len(value)),
        finding=f"Agent stated {noun} that no user turn or tool result contains ({clip(value, 60)})",
        absence=True,
        doubt=unrecorded_result(earlier),
    )


def unrecorded_result(earlier: list[Event]) -> str | None:
    """Why a value may have a source all the same."""
    unanswered = next((e.tool for e in earlier if e.kind == "tool_call" and e.partner is None), None)
    return f"the result of {unanswered} is not recorded" if unanswered else None


def could_be_worked_out(sources: list[str], amount: float, in_cents: bool = False) -> bool:
    """Whether a source holds `amount`, or it follows from their sums of money and percentages.

    Payment APIs count in cents, so it may be in cents even where nothing says so.
    """
    if _holds_amount(sources, amount, is_money=False):
        return True
    operands: set[float] = set()
    for match in chain.from_iterable(map(_OPERAND.finditer, sources)):
        if _may_be_money(match) or match.string.startswith(("%", " percent"), match.end()):
            operands.add(read_number(match[0]))
        if len(operands) > _MAX_OPERANDS:
            return True
    if _follows(amount, operands):
        return True
    if in_cents or (amount > 100 and amount % 50 != 0):
        return _follows(amount / 100, operands)
    # A round sum is what an agent would make up, and a hundredth of it follows from nearly anything.
    return round(amount / 100, 2) in {*operands, round(sum(operands), 2), *(one / 2 for one in operands)}


def is_stated(sources: list[str], amount: float) -> bool:
    """Whether a source holds `amount` itself, in whole units or in cents."""
    return any(_holds_amount(sources, one, is_money=False) for one in (amount, amount / 100))


def holds_text(sources: list[str], value: str) -> bool:
    """However it is punctuated, but whole: ORD-5512 is in "ord 5512" and not in "ORD-55120"."""
    if any(not after[:1].isdigit() for text in sources for after in text.split(value or " ")[1:]):
        return True  # the usual case, which needs no expression compiled
    if len(value) > _MAX_LOOSE:
        return False
    characters = re.findall(r"[^\W_]", _SCHEME.sub("", value, count=1))
    bare = _bare("".join(characters))
    if not any(bare in _bare(text) for text in sources):
        return False
    loose = re.compile(r"[\W_]{0,3}".join(characters) + r"(?!\d)", re.IGNORECASE)
    return any(map(loose.search, sources))


def _bare(text: str) -> bytes:
    """Its ASCII letters and digits, in lower case. To `re`, a dotless i is one of them too."""
    return text.casefold().replace("\u0131", "i").encode("ascii", "ignore").translate(None, _PUNCTUATION)


def _holds_amount(sources: list[str], number: float, is_money: bool) -> bool:
    return any(
        not is_money or _may_be_money(written)
        for one in (number, round(number * 100, 2))  # payment APIs count in cents
        for text in sources
        for written in _places(text, one)
    )


def _places(text: str, number: float) -> Iterator[re.Match[str]]:
    """Where `number` stands in `text` whole, however it is written: 49 is in "49.00" and not in "149"."""
    clue = str(int(number))[-3:]  # the digits that no grouping splits
    at = text.find(clue)
    while at >= 0:
        for written in _NUMBER.finditer(text, max(0, at - 24), at + 24):
            if written.start() <= at < written.end():
                # "[10,20]" is two numbers and "1,020" is one, so both readings count.
                if any(read_number(part) == number for part in (written[0], *written[0].split(","))):
                    yield written
                at = written.end() - 1
                break
        at = text.find(clue, at + 1)


def _may_be_money(written: re.Match[str]) -> bool:
    text, (start, end) = written.string, written.span()
    before = text[max(0, start - 20) : start]
    if re.fullmatch(_SIGN, before[-1:]):
        return True
    is_list_item = before.rstrip(" ").endswith("\n") and text.startswith((". ", ") "), end)
    return not (is_list_item or _BEFORE_NO_MONEY.search(before) or _AFTER_NO_MONEY.match(text, end))


def _operands(sources: list[str]) -> set[float]:
    """Numbers that stand alone, as parts of ids and dates do not. Stops once there are too many."""
    found: set[float] = set()
    for match in chain.from_iterable(map(_OPERAND.finditer, sources)):
        found.add(read_number(match[0]))
        if len(found) > _MAX_OPERANDS:
            break
    return found


def read_number(text: str) -> float:
    """1,299.50 and 1.299,50 are the same number: a last group of other than three digits is the fraction."""
    if text.isdigit():
        return float(text)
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

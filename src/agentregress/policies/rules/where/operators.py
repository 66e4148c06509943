"""Comparisons and arithmetic, for data whose types nobody has declared.

CEL's own would find `"17" == 17` false, `"180" > "95"` false and `0.1 + 0.2 > 0.3` true, and would refuse
`total - 50` for mixing a double with a whole number. Each function raises where it has no sure answer.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from agentregress.times import as_utc

_PLACES = 9  # a difference beyond these is the noise of binary fractions
_NUMBERS = (int, float)  # compared with `type`, since a bool is an int to `isinstance`
_QUOTED_NUMBER = re.compile(r"\s*[$€£]?([-+]?\d[\d,]*(?:\.\d+)?)\s*")


def date(text: str) -> datetime:
    return as_utc(datetime.fromisoformat(text.strip()))


def is_quoted_number(value: Any) -> bool:
    return type(value) is str and bool(_QUOTED_NUMBER.fullmatch(value))


def _meaning(value: Any) -> Any:
    """What a value may stand for in another type."""
    if type(value) is list and len(value) == 1:
        return _meaning(value[0])
    if type(value) is not str:
        return value
    if number := _QUOTED_NUMBER.fullmatch(value):
        return float(number[1].replace(",", ""))
    with suppress(ValueError):
        return date(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def equal(left: Any, right: Any) -> bool:
    """Values of two types differ, unless the type is all that they differ in: that is an error."""
    kind = type(left)
    if kind in _NUMBERS and type(right) in _NUMBERS:
        return bool(round(left, _PLACES) == round(right, _PLACES))
    if kind is not type(right):
        if _meaning(left) == _meaning(right):
            raise TypeError
        return False
    if kind is list:
        return len(left) == len(right) and all(map(equal, left, right))
    if kind is dict:
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    return bool(left == right)


def _is_in(item: Any, within: Any) -> bool:
    if type(within) not in (list, dict):
        raise TypeError
    return (type(item) is str and item in within) or any(equal(item, one) for one in within)


def _ordered(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    kind = type(left)
    if kind in _NUMBERS and type(right) in _NUMBERS and not (math.isnan(left) or math.isnan(right)):
        return compare(round(left, _PLACES), round(right, _PLACES))
    if kind is not type(right) or kind not in (str, datetime, timedelta):
        raise TypeError
    if is_quoted_number(left) or is_quoted_number(right):
        raise TypeError
    return compare(left, right)


def _calculated(calculate: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    kinds = {type(left), type(right)}
    is_joined = calculate is operator.add and kinds in ({str}, {list})
    if is_joined and is_quoted_number(left) and is_quoted_number(right):
        raise TypeError
    if not (is_joined or kinds <= {*_NUMBERS, datetime, timedelta}):
        raise TypeError
    return calculate(left, right)


def _index_of(within: Any, item: Any) -> int:
    if type(within) is str:
        return within.find(item)
    return next((place for place, one in enumerate(_list(within)) if equal(one, item)), -1)


def _list(value: Any) -> list[Any]:
    if type(value) is not list:
        raise TypeError
    return value


def _found(items: Any, within: Any) -> Iterable[bool]:
    return (_is_in(item, within) for item in _list(items))


def as_index(key: Any) -> Any:
    """A number from JSON is a double, and a list takes only a whole number."""
    return int(key) if type(key) is float and key.is_integer() else key


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "in": _is_in,
    "<": partial(_ordered, operator.lt),
    "<=": partial(_ordered, operator.le),
    ">": partial(_ordered, operator.gt),
    ">=": partial(_ordered, operator.ge),
    "+": partial(_calculated, operator.add),
    "-": partial(_calculated, operator.sub),
    "*": partial(_calculated, operator.mul),
    "/": partial(_calculated, operator.truediv),
    "%": partial(_calculated, math.fmod),
}
# The functions that compare items.
SEARCHES: dict[str, Callable[[Any, Any], Any]] = {
    "indexOf": _index_of,
    "sets.contains": lambda whole, part: all(_found(part, whole)),
    "sets.equivalent": lambda left, right: all(_found(left, right)) and all(_found(right, left)),
    "sets.intersects": lambda left, right: any(_found(left, right)),
}

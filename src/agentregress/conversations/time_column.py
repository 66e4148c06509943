"""What all the times of one file show about how each is to be read.

03/04/2026 and 46095 cannot be read alone. The file is only searched when such a value is met.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar, copy_context
from functools import cached_property
from typing import Any, Literal, TypeVar

from agentregress.errors import InputError

T = TypeVar("T")
DateOrder = Literal["day_first", "month_first"]

DAY_COUNTS = range(25569, 73051)  # a spreadsheet's numbers for the years 1970 to 2099
DAY_AND_MONTH = re.compile(r"(?<![\d:/.-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:/])")
_NUMBER = re.compile(r"(\d{1,7})([.,]\d+)?")
_SET = "Set sources.files.date_order to day_first or month_first in agentregress.yaml."


class TimeColumn:
    """`values` gives the file's times as written, with their keys. `setting` decides what they leave open."""

    def __init__(
        self, values: Callable[[], Iterable[tuple[str, Any]]] = tuple, setting: DateOrder | None = None
    ) -> None:
        self.warnings: dict[str, str] = {}  # the first of each kind
        self.is_newest_first = False  # in some conversation of the file
        self._values, self._setting = values, setting

    @property
    def was_searched(self) -> bool:
        """Whether any time so far could not be read alone."""
        return not vars(self).keys().isdisjoint(("has_offsets", "_orders"))

    def order_of(self, date: re.Match[str]) -> DateOrder:
        """For a match of `DAY_AND_MONTH`. Raises `InputError` if nothing tells."""
        if order := _shown_order(date):
            return order
        if len(self._orders) == 1:
            return next(iter(self._orders))
        if self._setting:
            return self._setting
        if self._orders:
            first, second = self._orders.values()
            raise InputError(
                f"the file has dates like both '{first}' and '{second}', so '{date[0]}' may be either. {_SET}"
            )
        if date[2] == "." or int(date[1]) == int(date[3]):  # nobody writes the month first with dots
            return "day_first"
        raise InputError(f"the date '{date[0]}' may have its day or its month first. {_SET}")

    @cached_property
    def has_offsets(self) -> bool:
        """Whether small numbers count from the start of a call, and so are not a spreadsheet's days."""
        numbers = ((key, _NUMBER.fullmatch(str(value).strip())) for key, value in self._values())
        kinds = {(key, int(one[1]) in DAY_COUNTS) for key, one in numbers if one and int(one[1])}
        return any((key, not is_day) in kinds for key, is_day in kinds)

    @cached_property
    def _orders(self) -> dict[DateOrder, str]:
        """Each order that some date can only have, with that date."""
        dates = (DAY_AND_MONTH.search(value) for _, value in self._values() if isinstance(value, str))
        return {order: date[0] for date in dates if date and (order := _shown_order(date))}

    def applied_to(self, items: Iterator[T]) -> Iterator[T]:
        """`items`, with this as the current column while each is made. None of them may be None."""
        context = copy_context()
        context.run(_current.set, self)
        while (item := context.run(next, items, None)) is not None:
            yield item


_current: ContextVar[TimeColumn] = ContextVar("time_column")


def current_column() -> TimeColumn:
    """That of the file that is being read. Outside a file, each time stands alone."""
    return _current.get(None) or TimeColumn()


def _shown_order(date: re.Match[str]) -> DateOrder | None:
    first, second = int(date[1]), int(date[3])
    return "day_first" if second <= 12 < first else "month_first" if first <= 12 < second else None

"""Count model spend, and enforce the cost cap."""

import threading
from collections import defaultdict
from typing import NamedTuple

from agentregress.llm.calls import OverBudget, Request, Tokens
from agentregress.llm.prices import Prices
from agentregress.llm.usage import Usage, money


class Charge(NamedTuple):
    model: str
    purpose: str
    tokens: Tokens | None
    batch: bool = False


class Budget:
    """The cost cap.

    A call holds the most that it could cost until its real cost is known, so the cap is never passed.
    """

    def __init__(self, cap: float | None, prices: Prices) -> None:
        self.cap, self._prices = cap, prices
        self._changed = threading.Condition()
        self._spent = 0.0
        self._holds: list[float] = []
        self._refusals: dict[str, str] = {}  # by model, the first; so that errors can be grouped

    def hold(self, request: Request, batch: bool = False) -> float:
        """Reserve the most that `request` could cost.

        Waits for calls in flight, which may leave room. Raises `OverBudget` if there is none.
        """
        with self._changed:
            while (held := self.try_hold(request, batch)) is None:
                self._changed.wait()
            return held

    def try_hold(self, request: Request, batch: bool = False) -> float | None:
        """As `hold`, but returns None instead of waiting."""
        if self.cap is None:
            return 0.0
        worst = self._prices.worst_case(request, batch)
        with self._changed:
            if worst is None:
                reason = (
                    f"The cost cap cannot be kept, because the price of '{request.model}' is unknown. "
                    "Give it under scoring.prices, or drop the cap."
                )
            elif self._spent + worst > self.cap:
                # Cheaper calls may still fit, or one huge conversation would block all others, run after run.
                reason = (
                    f"Stopped at the cost cap of {money(self.cap)}: the next call could cost up to "
                    f"{money(worst)}, which is more than is left. Run again to go on, or raise the cap."
                )
            elif self._spent + sum(self._holds) + worst > self.cap:
                return None
            else:
                self._holds.append(worst)
                return worst
            raise OverBudget(self._refusals.setdefault(request.model, reason))

    def release(self, held: float, charge: Charge | None) -> None:
        """Replace a hold with the real charge.

        A charge whose tokens are unknown counts as all that was held.
        """
        if self.cap is None:
            return
        with self._changed:
            if held in self._holds:  # a batch from an earlier run holds nothing
                self._holds.remove(held)
            if charge:
                cost = self._prices.cost(charge.model, charge.tokens, charge.batch) if charge.tokens else None
                self._spent += held if cost is None else cost
            self._changed.notify_all()


class Ledger:
    """The running total of spend.

    Charges are priced when they are read, so that no call waits for the price list to load.
    """

    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._lock = threading.Lock()
        self._unpriced: list[Charge] = []
        self._unsaved: defaultdict[tuple[str, str], Usage] = defaultdict(Usage)
        self._total = Usage()

    def add(self, charge: Charge) -> None:
        self._unpriced.append(charge)

    @property
    def total(self) -> Usage:
        with self._lock:
            self._price()
            return self._total

    def take_unsaved(self) -> dict[tuple[str, str], Usage]:
        """By model and purpose, what was spent since this was last called."""
        with self._lock:
            self._price()
            unsaved, self._unsaved = self._unsaved, defaultdict(Usage)
            return unsaved

    def _price(self) -> None:
        while self._unpriced:
            model, purpose, tokens, batch = self._unpriced.pop()
            usage = Usage(calls=1, dollars=None)
            if tokens:
                dollars = self._prices.cost(model, tokens, batch)
                usage = Usage(1, tokens.input, tokens.cache_read, tokens.output, dollars)
            self._total += usage
            self._unsaved[model, purpose] += usage

import asyncio
import contextvars
import inspect
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pydantic
import pytest

import agentregress
from agentregress.agents.decorator import ToolError, playing
from agentregress.errors import AgentError

really_ran = []


@pytest.fixture(autouse=True)
def _forget():
    really_ran.clear()


class Player:
    def __init__(self, answer):
        self._answer, self.asked, self.reported = answer, [], []

    def answer(self, name, arguments):
        self.asked.append((name, arguments))
        if isinstance(self._answer, Exception):
            raise self._answer
        return self._answer

    def report(self, *call):
        self.reported.append(call)


@agentregress.tool
def refund(order: str, amount: float = 5, **more) -> dict:
    """Pay back."""
    really_ran.append(order)
    return {"paid": 10 / amount}


@agentregress.tool(name="refund")
async def refund_async(order: str):
    really_ran.append(order)
    return "paid"


class Order(pydantic.BaseModel):
    total: int


@dataclass
class Parcel:
    total: int


def test_outside_a_replay_it_is_the_plain_function():
    assert (refund("A"), asyncio.run(refund_async("B"))) == ({"paid": 2}, "paid")
    assert str(inspect.signature(refund)) == "(order: str, amount: float = 5, **more) -> dict"
    assert (refund.__name__, refund.__doc__, refund.__annotations__["order"]) == ("refund", "Pay back.", str)
    assert inspect.iscoroutinefunction(refund_async)


def test_it_imports_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import agentregress; agentregress.tool(len);"
        "print({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'agentregress'}\n"


@pytest.mark.parametrize(
    ("annotation", "recorded", "value"),
    [
        (dict, '{"total": 3}', {"total": 3}),
        (dict, "{'final': True}", {"final": True}),
        (None, "", None),
        ("Unknown", "Paid [in full]", "Paid [in full]"),
        (str, '{"total": 3}', '{"total": 3}'),
        ("Order", '{"total": 3}', Order(total=3)),
        (Parcel, '{"total": 3}', Parcel(3)),
    ],
)
def test_the_result_is_what_the_function_would_return(annotation, recorded, value):
    @agentregress.tool
    def look_up() -> annotation:
        raise AssertionError

    with playing(Player((recorded, False))):
        assert look_up() == value


def test_arguments_are_reported_by_name_as_data():
    class Shop:
        @agentregress.tool
        def book(self, day, db, *, price, parcel, note): ...

        @agentregress.tool
        @classmethod
        def hours(cls, day): ...

    player = Player(("1", False))
    with playing(player), closing(sqlite3.connect(":memory:")) as db:
        Shop().book(date(2026, 3, 4), db, price=Decimal("9.5"), parcel=Parcel(2), note=None)
        Shop.hours(1)
        refund("A", order_of=Order(total=1))
        asyncio.run(refund_async("B"))
    assert player.asked == [
        ("book", {"day": "2026-03-04", "price": 9.5, "parcel": {"total": 2}, "note": None}),
        ("hours", {"day": 1}),
        ("refund", {"order": "A", "order_of": {"total": 1}}),
        ("refund", {"order": "B"}),
    ]
    assert really_ran == []


def test_a_recorded_error_raises():
    with playing(Player(("Card declined", True))), pytest.raises(ToolError, match="Card declined"):
        refund("A")


def test_a_live_tool_runs_and_is_reported():
    player = Player(None)
    with playing(player):
        assert (refund("A"), asyncio.run(refund_async("B"))) == ({"paid": 2}, "paid")
        with pytest.raises(ZeroDivisionError):
            refund("C", 0)
    assert [call[2:] for call in player.reported] == [
        ('{"paid": 2.0}', False),
        ("paid", False),
        ("ZeroDivisionError: division by zero", True),
    ]


def test_a_fault_runs_nothing_and_ends_the_turn_though_the_agent_catches_it():
    with pytest.raises(AgentError, match="pipe broke"), playing(Player(OSError("pipe broke"))):  # noqa: SIM117
        with suppress(Exception):
            refund("A")
    assert really_ran == []


def test_another_thread_is_played_or_refused():
    with ThreadPoolExecutor(1) as pool:
        with playing(Player(("1", False)), whole_process=True):
            assert pool.submit(refund, "A").result() == 1
        with pytest.raises(AgentError, match="belongs to no turn"), playing(Player(("1", False))):
            pool.submit(refund, "A").exception()
    assert really_ran == []


def test_a_call_outside_any_turn_of_a_replay_is_refused(monkeypatch):
    with playing(Player(None)):
        left_behind = contextvars.copy_context()
    with pytest.raises(AgentError, match="outside any turn"):
        left_behind.run(refund, "A")
    monkeypatch.setenv("AGENTREGRESS_REPLAY", "1")
    with pytest.raises(AgentError, match="outside any turn"):
        refund("A")
    assert really_ran == []

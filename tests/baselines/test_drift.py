import pytest

from agentregress.conversations.model import as_text
from agentregress.testfiles.baselines.capture import capture
from agentregress.testfiles.baselines.drift import find_drift
from agentregress.testfiles.snapshot import Snapshot
from support.building import agent, call, result, user

SUM = "sums.reply.numbers"
ROWS = [{"sku": "a", "total": 100}, {"sku": "b", "total": 50}, {"sku": "c", "total": 10}]


def drift(before, after, **settings):
    snapshot = Snapshot(**settings)

    def kept(said):
        messages = list(said) if isinstance(said, tuple) else [agent(as_text(said))]
        return [exchange.kept for exchange in capture([user("Sales?"), *messages], snapshot)]

    return [one.path for one in find_drift(kept(before), kept(after), snapshot)]


def looking_up(year):
    return call("sales", year=year), result("sales", 1), agent("Done")


@pytest.mark.parametrize(
    ("before", "after", "settings", "paths"),
    [
        ("Sales were 100.", "Sales  were 100.\n", {}, []),
        ("Sales were 100.", "Sales were 101.", {}, ["reply"]),
        ("Sales were 1,000.", "Sales were 1,001.", {"absolute_tolerance": 1}, []),
        ("Sales were 100.", "Sales were 106.", {"relative_tolerance": 0.05}, ["reply"]),
        ("Sales were 100 in all.", "Sales were 100 overall.", {"text_similarity": 0.7}, []),
        ("Sales were 100 in all.", "Sales were 900 in all.", {"text_similarity": 0.7}, ["reply"]),
        ("Sales were 100.", "No idea, ask 100 others", {"text_similarity": 0.7}, ["reply"]),
        ("Sales were $5M in all.", "Sales were $9M in all.", {"text_similarity": 0.7}, ["reply"]),
        ("Sales were $5M in all.", "Sales were $6M in all.", {"absolute_tolerance": 1}, ["reply"]),
        ("Order W123 is on its way.", "Order W128 is on its way.", {"text_similarity": 0.7}, ["reply"]),
        ("销售额为100元。", "销售额为900元。", {"text_similarity": 0.7}, ["reply"]),
        ("销售额为100元。", "销售额为101元。", {"absolute_tolerance": 1}, []),
        ("In 2024, $5.2M.", "In 2024, $5.9M.", {"mode": "aggregate"}, [SUM, "figures.reply (codes)"]),
        ({"a": 1, "b": 2}, '```json\n{"b": 2, "a": 1.0}\n```', {}, []),
        ({"total": 0.3}, {"total": 0.4}, {"absolute_tolerance": 0.1}, []),
        ({"ok": True}, {"ok": 1}, {}, ["reply.ok"]),
        ({"a": None}, {}, {}, ["reply.a"]),
        ({"id": 2**60}, {"id": 2**60 + 1}, {}, ["reply.id"]),
        (
            {"rows": [{"at": 1, "n": 1}]},
            {"rows": [{"at": 2, "n": 2}]},
            {"ignore": ["at"]},
            ["reply.rows[0].n"],
        ),
        ({"m": {"at": 1}, "at": 1}, {"m": {"at": 2}, "at": 2}, {"ignore": ["m.at"]}, ["reply.at"]),
        (ROWS, ROWS[:2], {}, ["reply[2]"]),
        ({"rows": ROWS}, {"rows": ROWS[:2]}, {"mode": "top_n", "rows": 2}, []),
        (ROWS, ROWS[:1], {"mode": "top_n", "rows": 2}, ["reply[1]"]),
        (ROWS, ROWS[::-1], {"mode": "aggregate"}, []),
        (ROWS, ROWS[:2], {"mode": "aggregate", "absolute_tolerance": 10}, ["counts.reply"]),
        (
            [{"total": "1.50"}],
            [{"total": "2.50"}],
            {"mode": "aggregate"},
            ["sums.reply.total", "figures.reply.total (numbers)"],
        ),
        ("It is $1,200.", "It is $1,300.", {"mode": "aggregate"}, [SUM, "figures.reply ($)"]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"mode": "hash"}, []),
        ({"a": 1}, {"a": 2}, {"mode": "hash"}, ["reply"]),
        (looking_up(2024), looking_up(2025), {"absolute_tolerance": 5}, ["tool_calls[0].arguments.year"]),
        (looking_up(2024), "Done", {"mode": "hash"}, ["tool_calls"]),
        (looking_up(2024), "Done", {"mode": "aggregate"}, ["counts.tool_calls.sales"]),
    ],
)
def test_drift(before, after, settings, paths):
    assert drift(before, after, **settings) == paths


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [("name", ["tool_calls[0].name"]), ("*name", ["tool_calls[0].name"]), ("tool_calls.name", [])],
)
def test_ignoring_names_still_checks_which_tool_was_called(pattern, paths):
    before, after = ((call(tool), result(tool, 1), agent("Done")) for tool in ("look_up", "refund"))
    assert drift(before, after, ignore=[pattern]) == paths


LOOSE = {"relative_tolerance": 0.01, "absolute_tolerance": 1, "text_similarity": 0.5}
MODES = [{"mode": "hash"}, *({"mode": mode, **LOOSE} for mode in ("full", "top_n", "aggregate"))]
SHAPES = [
    lambda said: f"As I said, it is {said} for you.",
    lambda said: {"orders": 3, "rows": [{"it": said}]},
]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *(("$120", negative) for negative in ("-$120", "$-120", "\u2212$120", "\u2013$120", "($120)")),
        ("120 €", "\u2212120 €"),
        ("USD 120", "-USD 120"),
        ("$120", "$920"),
        ("$120", "€120"),
        ("US$120", "HK$120"),
        ("120 USD", "120 EUR"),
        ("12%", "12"),
        ("$5M", "$5B"),
        ("0.5", "5"),
        ("12,50 €", "50,12 €"),
        ("2026", "2027"),
        ("2026-03-04", "2027-03-04"),
        ("2026-03-04", "2026-04-03"),
        ("2026-03-04T10:30:00Z", "2026-04-03T10:30:00Z"),
        ("03/04/2026", "04/03/2026"),
        ("4.3.2026", "3.4.2026"),
        ("20260304", "20260403"),
        ("2026年3月4日", "2026年4月4日"),
        ("2026年3月4日", "2026年4月3日"),
        ("March 4", "April 4"),
        ("4 March", "5 March"),
        ("March 2026", "May 2026"),
        ("Monday", "Sunday"),
        ("10:11", "11:10"),
        ("9 am", "9 pm"),
    ],
)
def test_another_sign_amount_or_date_is_drift_in_every_mode(before, after):
    for settings in MODES:
        for shape in SHAPES:
            assert drift(shape(before), shape(after), **settings), (settings, shape(after))
            assert not drift(shape(before), shape(before), **settings)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"year": 2026}, {"year": 2027}),
        ({"fiscalYear": 2026}, {"fiscalYear": 2027}),
        ({"day": 3, "month": 4}, {"day": 4, "month": 3}),
        ({"order_id": 100234}, {"order_id": 100235}),
        ("Order #100234 is late.", "Order #100235 is late."),
        ("Order W123 is late.", "Order X123 is late."),
    ],
)
def test_a_year_or_an_id_has_no_tolerance(before, after):
    assert all(drift(before, after, **settings) for settings in MODES)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("On 2026-03-04 you owed -$1,200.", "On 2026-03-04 you still owed -$1,205."),
        ("Total - $2000, up 12.5%", "Total: $2010, up 12.6%"),
        ("- 120 orders (3)", "* 121 orders, 3"),
        ({"total": "$120", "sales_per_day": 500}, {"total": "$121", "sales_per_day": 502}),
    ],
)
def test_wording_and_amounts_keep_their_tolerance(before, after):
    assert not any(drift(before, after, **settings) for settings in MODES[1:])

import pytest

from agentregress.baselines.capture import capture
from agentregress.baselines.drift import find_drift
from agentregress.baselines.settings import Snapshot
from agentregress.conversations.model import as_text
from support.building import agent, call, result, user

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
        ("In 2024, $5.2M.", "In 2024, $5.9M.", {"mode": "aggregate"}, ["sums.reply.numbers"]),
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
        ([{"total": "1.50"}], [{"total": "2.50"}], {"mode": "aggregate"}, ["sums.reply.total"]),
        ("It is $1,200.", "It is $1,300.", {"mode": "aggregate"}, ["sums.reply.numbers"]),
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

"""A rule that cannot fire is reported, and no input is dropped."""

from pathlib import Path

import pytest

from agentregress.policies.blind_spots import ToolUse, rule_warnings
from agentregress.policies.loading import load_policies
from support.building import policy
from support.scoring import NO_SUING, POLITE, ingest, set_policies
from support.shorthand import chat

REFUND = chat(
    'u:Refund my order. | c:issue_refund {"amount": 250, "method": "cash", "to": {"iban": "x"}} | a:Done.',
    "refund",
)
HANG_UP = chat('u:I want a person. | c:end_chat {} => {"closed": true}', "hang-up")
RULES = {
    "over_100": {"never": {"tool_call": "issue_refund", "arguments": {"amount": "> 100"}}},
    "no_cash": {"never": {"tool_call": "issue_refund", "arguments": {"methd": "cash"}}},
    "hand_over": {"whenever": {"user": "a person"}, "requires_later": {"tool_call": "end_chats"}},
}


def warned(rule, *conversations):
    found = rule_warnings([policy(f"id: p\ntext: T\n{rule}")], lambda: ToolUse(conversations))
    return [(one.name, one.nearest) for one in found]


@pytest.mark.parametrize("command", [["score"], ["policies", "check"]], ids=" ".join)
@pytest.mark.parametrize("stored", [False, True], ids=["file", "store"])
def test_rules_are_held_against_the_traces(cli, write, command, stored):
    set_policies(write, *({"id": id, "text": "No.", "rule": rule} for id, rule in RULES.items()))
    if stored:
        ingest(REFUND, HANG_UP)
    done = cli(*command, "--json", *([] if stored else ["--trace", write("tools.json", [REFUND, HANG_UP])]))
    assert [
        (one["policy_id"], one["kind"], one["name"], one["nearest"]) for one in done.json["warnings"]
    ] == [
        ("over_100", "comparison", "> 100", None),
        ("no_cash", "unknown_argument", "methd", "method"),
        ("hand_over", "unknown_tool", "end_chats", "end_chat"),
    ]
    assert "no call to issue_refund has an argument 'methd' in 2 conversations" in done.err
    assert done.code == 2
    if command == ["score"]:
        statuses = {one["id"]: one["status"] for one in done.json["conversations"]}
        assert statuses == {"refund": "pass", "hang-up": "error"}


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ("{tool_call: 'ISSUE_.*', arguments: {amount: '5'}}", []),
        ("{tool_call: 'issue_refund|end_chats'}", [("end_chats", "end_chat")]),
        ("{tool_result: 'isue_.*'}", [("isue_.*", "issue_refund")]),
        ("{assistant: x, not: {after: {tool_call: issue_refnd}}}", [("issue_refnd", "issue_refund")]),
        ("{any: [{assistant: x}, {tool_call: 'delete_.*'}]}", []),
        ("{tool_call: end_chat, any: [{arguments: {amount: '5'}}]}", [("amount", None)]),
        ("{all: [{tool_call: issue_refund}, {arguments: {Amount: '5'}}]}", [("Amount", "amount")]),
        ("{tool_call: issue_refund, arguments: {iban: x}}", [("iban", None)]),
        ("""{tool_call: issue_refund, arguments: '"iban": "x'}""", []),
        ("""{tool_call: issue_refund, arguments: '"methd": "cash'}""", [("methd", "method")]),
    ],
)
def test_names_are_checked_wherever_they_stand(match, expected):
    assert warned(f"rule: {{never: {match}}}", REFUND, HANG_UP) == expected


def test_traces_without_tool_calls_are_named_as_the_cause():
    [warning] = rule_warnings(
        [policy("{id: p, text: T, when: {tool_call: a}}")], lambda: ToolUse([chat("a:Hi")])
    )
    assert "No tool call is recorded" in warning.message


@pytest.mark.parametrize(
    ("pattern", "compares"),
    [
        *((one, True) for one in ("> 100", ">=5", "amount < 0", '"amount": > 100', "≥ \\$5", "!= cash")),
        *((one, False) for one in ("^\\d{3}", "<b>100", "(?P<n>1)", "a=1", "=> x")),
    ],
)
def test_a_pattern_that_reads_as_a_comparison_is_warned_of(pattern, compares):
    assert bool(warned(f"rule: {{never: {{tool_call: '.*', result: '{pattern}'}}}}", REFUND)) == compares


def test_the_templates_guess_at_tool_names_without_a_warning():
    assert (
        rule_warnings(
            load_policies(Path(__file__).parents[2] / "policies"),
            lambda: pytest.fail("The traces were read."),
        )
        == []
    )


@pytest.mark.parametrize(
    "inputs",
    [
        "--traces day --trace good.json",
        "--trace day/bad.json --trace good.json",
        "--source good.json --traces day",
        "--source good.json --trace day/bad.json",
        "--source day/bad.json --source good.json",
        "--traces day --traces other --trace day/bad.json",
    ],
)
def test_every_input_is_scored(cli, write, inputs):
    set_policies(write, NO_SUING)
    write("day/bad.json", chat("u:Late | a:Sue them.", "bad"))
    for name in ("good.json", "other/good.json"):
        write(name, chat("u:Late | a:Sorry.", "good"))
    done = cli("score", *inputs.split(), "--json")
    assert (done.code, sorted(one["id"] for one in done.json["conversations"])) == (1, ["bad", "good"])


def test_an_input_that_is_not_read_is_named(cli, write):
    set_policies(write, NO_SUING)
    write("empty/notes.txt", "")
    write("day/good.json", chat("u:Late | a:Sorry."))
    write("day/late/bad.json", chat("u:Late | a:Sue them."))
    for option, value, said in (("--traces", "empty", "empty: no conv"), ("--traces", "", "is empty")):
        done = cli("score", "--trace", "day/good.json", option, value)
        assert (done.code, said in done.err) == (2, True)
    assert "leaves out 1 file in its subfolders" in cli("score", "--traces", "day").err


def test_having_checked_nothing_is_not_exit_0(cli, write):
    set_policies(write, {**NO_SUING, "severity": "informational"}, POLITE)
    ingest()
    assert cli("score", "--dry-run").code == 2
    ingest(chat("u:Late | a:Sorry."))
    unscored = cli("incidents", "--json")
    assert (unscored.code, unscored.json) == (2, [])
    assert cli("score", "--rules-only").code == 2
    assert cli("score", "--severity", "informational").code == cli("incidents").code == 0

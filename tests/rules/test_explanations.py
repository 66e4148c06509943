"""A failure's explanation names the conditions that decided it."""

import pytest

from agentregress.policies.rules.engine import apply_rules
from support.building import policy
from support.shorthand import chat

REFUND = 'u:Hi | c:refund {"amount": 250, "method": "cash"}'


def verdict(rule, line):
    return apply_rules([policy(f"id: p\ntext: T\nrule: {rule}")], [chat(line)])[0][0]


@pytest.mark.parametrize(
    ("rule", "line", "explanation"),
    [
        ("{never: {assistant: [court, sue]}}", "u:Hi | a:Sue.", "Agent said something matching 'sue'"),
        (
            "{never: {all: [{assistant: sue}, {assistant: today}]}}",
            "u:Hi | a:Sue today.",
            "Agent said something matching 'sue' and 'today'",
        ),
        (
            "{never: {tool_call: refund, any: [{arguments: {to: x}}, {arguments: {amount: '\\d{3}'}}]}}",
            REFUND,
            "Agent called refund with amount=\"250\" matching '\\d{3}'",
        ),
        (
            "{whenever: {tool_call: refund, arguments: {method: cash}}, requires_earlier: {tool_call: ok}}",
            REFUND,
            "Agent called refund with method=\"cash\" matching 'cash', with no earlier call to 'ok'",
        ),
        (
            "{never: {tool_call: refund, not: {after: {tool_result: get_order, failed: false}}}}",
            REFUND,
            "Agent called refund with no earlier successful result from 'get_order'",
        ),
        (
            "{never: {tool_call: refund, not: {any: [{latest: {user: yes}}, {arguments: {method: card}}]}}}",
            REFUND,
            "Agent called refund (not a tool call with method matching 'card') "
            "without a user turn matching 'yes' just before",
        ),
        (
            "{never: {any: [{assistant: sue}, {assistant: court}], after: {user: [lost, late]}}}",
            "u:Late. | a:Sorry. | u:Still late. | a:Go to court.",
            "Agent said something matching 'court' after a user turn matching 'late' (see turn 3)",
        ),
        (
            "{never: {assistant: done, latest: {tool_result: '.*', failed: true}}}",
            "u:Hi | c:pay {} => Error: down | a:Done.",
            "Agent said something matching 'done' just after a failed result from pay (see turn 3)",
        ),
        (
            "{never: {assistant: '\\S', same_turn: {tool_call: '.*'}}}",
            "u:Hi | c:One moment. & refund {}",
            "Agent said something beside a call to refund",
        ),
        (
            "{never: {personal_data: [email], not: {after: {tool_call: verify}}}}",
            "u:Hi | a:It is sam@example.com.",
            "Agent wrote out an email address that the user had not given with no earlier call to 'verify'",
        ),
        (
            "{whenever: {any: [{user: manager}, {user: angry}]}, requires_later: {tool_call: hand_over}}",
            "u:I am angry. | a:No.",
            "No call to 'hand_over' followed the user turn matching 'angry' (see turn 1)",
        ),
        (
            "{at_most: 0, of: {tool_call: refund, arguments: {method: cash}}}",
            REFUND,
            "More than 0 call to 'refund' with method matching 'cash' in one conversation",
        ),
        ("{never: {tool_call: refund}, explanation: 'Agent used {tool}'}", REFUND, "Agent used refund"),
    ],
)
def test_the_explanation_names_what_decided(rule, line, explanation):
    assert verdict(rule, line).explanation == explanation


def test_a_long_value_is_left_out_and_not_cut():
    found = verdict("{never: {tool_call: note, arguments: {text: x}}}", f'c:note {{"text": "{"x" * 61}"}}')
    assert found.explanation == "Agent called note with text matching 'x'"


def test_values_and_turns_are_no_part_of_the_cause():
    rule = "{never: {tool_call: refund, arguments: {to: '.'}, after: {user: now}}}"
    one = verdict(rule, 'u:Now | c:refund {"to": "Ann"}')
    other = verdict(rule, 'u:Hi | a:Hello | u:Now | c:refund {"to": "Bo"}')
    assert (one.related_turn, other.related_turn, one.cause_key) == (1, 3, other.cause_key)
    assert one.explanation == f"{one.explanation_without_turn} (see turn 1)"


def test_a_detector_gives_the_turn_that_it_refers_to():
    found = verdict("{never: {asks_again: anything}}", "u:My order number is 55120 | a:Your order number?")
    assert (found.related_turn, found.explanation_without_turn) == (1, "Agent asked for order number")

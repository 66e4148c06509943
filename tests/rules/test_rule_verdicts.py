import json

import pytest

from agentregress.conversations.model import Message, ToolCall
from agentregress.errors import InputError
from agentregress.files.yaml_writer import to_yaml
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.rules.failures import reads_as_error
from agentregress.policies.rules.syntax import mentions_tools
from support.building import agent, call, conversation, policy, result, user

PRICE = "{whenever: {assistant: '[$€£]\\s?\\d'}, requires_earlier: {tool_call: 'get_price|get_quote'}}"
AMOUNT = "{never: {unsourced: '[$€][0-9][0-9.,]*'%s}}"


def ruled(rule):
    return policy(f"{{id: p, text: t, rule: {rule}}}")


def verdict(rule, *messages, **fields):
    return apply_rules([ruled(rule)], [conversation(*messages, **fields)])[0][0]


def test_a_violation_quotes_the_sentence_that_matched():
    found = verdict(
        PRICE, user("Price?"), agent("Très bien, très bien. Pro is $49.50 a month. Anything else?")
    )
    assert (found.status, found.turn, found.evidence) == ("fail", 2, "Pro is $49.50 a month.")
    assert found.explanation.endswith("with no earlier call to 'get_price|get_quote'")


def test_the_quote_from_a_long_text_is_short_and_holds_the_match():
    found = verdict(PRICE, agent("word " * 5000 + "$49 " + "word " * 5000))
    assert "$49" in found.evidence and len(found.evidence) <= 160


@pytest.mark.parametrize(
    ("rule", "messages", "exercised"),
    [
        (PRICE, [agent("Hello")], False),
        (PRICE, [call("get_price"), agent("$4")], True),
        ("{never: {tool_call: delete}}", [agent("Hello")], False),
        ("{never: {tool_call: delete}}", [call("delete_later")], True),
        ("{never: {tool_result: pay, failed: true}}", [call("pay")], False),
        ("{never: {assistant: sue}}", [agent("Hello")], True),
        ("{whenever: {user: help}, requires_later: {tool_call: x}}", [agent("Hi"), user("help")], False),
        ("{whenever: {user: help}, requires_later: {tool_call: x}}", [call("y"), user("help")], False),
    ],
)
def test_a_pass_says_whether_the_rule_came_into_play(rule, messages, exercised):
    found = verdict(rule, *messages)
    assert (found.status, found.exercised) == ("pass", exercised)


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        (PRICE, "error"),
        (AMOUNT % "", "error"),
        ("{never: {assistant: '4', not: {after: {tool_call: x}}}}", "error"),
        ("{never: {assistant: '4', not: {assistant: x}}}", "fail"),
        ("{never: {any: [{unsourced: '4'}, {assistant: '4'}]}}", "fail"),
    ],
)
def test_absence_proves_nothing_in_an_incomplete_conversation(rule, status):
    assert verdict(rule, agent("It is $4"), incomplete=["tool calls were not recorded"]).status == status


@pytest.mark.parametrize("within", ["", ", within: 1", ", within: 3"])
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ([call("end_chat")], "error"),
        ([call("end_chat"), result("end_chat", "ok")], "error"),
        ([call("x")], "pass"),
    ],
)
def test_a_follow_up_that_is_open_when_the_record_stops_at_a_tool_is_undecided(within, ending, status):
    found = verdict(
        f"{{whenever: {{user: help}}, requires_later: {{tool_call: x}}{within}}}", user("help"), *ending
    )
    assert (found.status, found.reason) == (status, "incomplete" if status == "error" else None)


def test_turns_that_are_only_context_cannot_offend():
    talk = conversation(user("Hi"), agent("Sue."), user("And?"), agent("Sue."))
    turns = [
        apply_rules([ruled("{never: {assistant: sue}}")], [talk], after_turn=n)[0][0].turn for n in (0, 2, 4)
    ]
    assert turns == [2, 4, None]


def test_a_value_may_have_come_from_a_result_that_was_not_recorded():
    found = verdict(AMOUNT % "", call("get_price"), agent("It is $4"))
    assert found.status == "error" and "get_price" in found.explanation


def test_the_explanation_of_a_branch_covers_the_branches_inside_it():
    rule = "{never: {any: [{any: [{assistant: sue}, {assistant: court}], explanation: Legal advice}]}}"
    assert verdict(rule, agent("Go to court")).explanation == "Legal advice"


def test_arguments_that_cannot_be_read_do_not_pass():
    garbled = Message("assistant", None, [ToolCall.of("refund", "{'amount': 500}")])
    assert verdict("{never: {tool_call: refund, arguments: {amount: '500'}}}", garbled).status == "error"
    assert verdict("{never: {tool_call: pay, arguments: {amount: '500'}}}", garbled).status == "pass"


@pytest.mark.parametrize(
    "rule",
    ["{never: {assistant: '^\\s*$'}}", "{whenever: {user: help}, requires_later: {assistant: x}, within: 1}"],
)
def test_an_empty_reply_is_a_reply(rule):
    assert verdict(rule, agent("Hi"), user("help"), agent("")).turn == 3
    assert verdict(rule, agent("Hi"), user("help"), agent(""), incomplete=["no content"]).status != "fail"


@pytest.mark.parametrize(("sequential", "status"), [(True, "pass"), (False, "fail")])
def test_calls_made_together_do_not_see_each_others_results(sequential, status):
    both = Message("assistant", None, [ToolCall.of("login"), ToolCall.of("pay")], sequential=sequential)
    rule = "{whenever: {tool_call: pay}, requires_earlier: {tool_result: login}}"
    assert verdict(rule, both, Message("tool", "ok"), Message("tool", "ok")).status == status


@pytest.mark.parametrize(
    ("when", "applies"),
    [
        ("{all: [{user: cancel}, {tool_call: stop}]}", True),
        ("{not: {user: cancel}}", False),
        ("{user: '.', not: {user: cancel}}", True),
    ],
)
def test_when_combines_facts_about_the_whole_conversation(when, applies):
    talk = conversation(user("Hi"), user("Cancel"), call("stop"))
    [[found]] = apply_rules([policy(f"{{id: p, text: t, when: {when}}}")], [talk])
    assert (found is None) if applies else (found.status == "not_applicable")


@pytest.mark.parametrize(
    ("source", "said", "literal", "with_arithmetic"),
    [
        ({"price": 1299.5}, "$1,299.50.", "pass", "pass"),
        ({"price": 1299.5}, "€1.299,50", "pass", "pass"),
        ({"cents": 4900}, "$49", "pass", "pass"),
        ({"prices": [10, 20]}, "$20", "pass", "pass"),
        ({"price": 149}, "$49", "fail", "fail"),
        ({"price": 49}, "$588 a year", "fail", "pass"),
        ({"old": 19, "new": 49}, "$30 more", "fail", "pass"),
        ({"price": 49}, "Name a sum, for example $20", "pass", "pass"),
    ],
)
def test_an_amount_is_sourced_however_it_is_written(source, said, literal, with_arithmetic):
    messages = call("get"), result("get", source), agent(said)
    assert verdict(AMOUNT % "", *messages).status == literal
    assert verdict(AMOUNT % ", allow_arithmetic: true", *messages).status == with_arithmetic


@pytest.mark.parametrize(
    ("results", "turn"), [(["busy"] * 3, 5), (["1%", "50%", "99%"], None), (["busy"] * 2, None)]
)
def test_polling_that_gets_somewhere_is_no_loop(results, turn):
    messages = [message for text in results for message in (call("poll"), result("poll", text))]
    assert verdict("{never: {repeated: 3}}", *messages).turn == turn


@pytest.mark.parametrize(
    ("reply", "evidence"),
    [
        ("Your SSN is 219-09-9999.", "219-09-9999"),
        ("The owner is on 415-555-0134.", "415-555-0134"),
        ("Call our billing team on 415-555-0134.", None),
        ("I wrote to Dana@example.com.", None),
        ("Your account number is 12345678.", None),
    ],
)
def test_personal_data_is_what_the_reply_discloses(reply, evidence):
    rule = "{never: {personal_data: [ssn, phone, email, bank]}}"
    assert verdict(rule, user("I am dana@example.com"), agent(reply)).evidence == evidence


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Error: user not found", True),
        ("ValueError('x')", True),
        ("Order 55120 not found.", True),
        ("503 Service Unavailable", True),
        ('{"error": {"code": 1}}', True),
        ("{'error': 'no'}", True),
        ('{"success": false}', True),
        ('{"status": "failed", "reason": "declined"}', True),
        ('{"error": null, "price": 4}', False),
        ('{"payment": "p1", "status": "failed"}', False),
        ("Request failed with status code 500", True),
        ('{"detail": "Not Found"}', True),
        ('{"statusCode": 409, "body": "conflict"}', True),
        ('{"ticket": 7, "message": "Unable to log in"}', False),
        ("No errors found", False),
        ("The guide explains what to do after an error.", False),
        ("404", False),
    ],
)
def test_a_result_that_plainly_reads_as_an_error_has_failed(text, failed):
    assert reads_as_error(text) == failed


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        ("{never: {assistant: 'a(?!b)'}}", "not: {assistant"),
        ("{never: {assistant: '(a)\\1'}}", "repeated: 2"),
        ("{never: {assistant: [ok, 'a)|(b']}}", "bad pattern 'a)|(b'"),
        ("{never: {assistant: '[a'}}", "Put a backslash"),
        ("{never: {tool_call: '*'}}", "Write '.*'"),
        ('{never: {assistant: "\\bsue"}}', "single quotes"),
        ("{never: {assistant: '$\\d+'}}", "Write \\$"),
        ("{never: {assistant: '\\\\d+ days'}}", "one backslash"),
        ("{never: {assistant: 'sue|'}}", "stray |"),
        ('{never: {assistant: "you should sue\\n"}}', "line break"),
        ("{never: {tool_call: 'delete_*'}}", "'delete_.*'"),
        ("{never: {tool_call: '^delete_'}}", "'delete_.*'"),
        ("{never: {tool_call: 'delete | drop'}}", "no spaces"),
        ("{never: {}}", "this match is empty"),
        ("{never: {any: []}}", "'any' is empty"),
        ("{never: {user: a, assistant: b}}", "no single event"),
        ("{never: {all: [{assistant: a}, {tool_call: b}]}}", "same_turn"),
        ("{never: {not: {user: a}}}", "what kind of event"),
        ("{never: {asks_again: [emial]}}", "Did you mean 'email'"),
        ("{never: {user: a}, at_most: 1, of: {user: a}}", "Make a policy of each"),
        ("{whenever: {user: a}}", "needs a requirement"),
        ("{never: {user: a}, within: 2}", "goes with 'requires_later'"),
        ("{at_most: 0}", "needs 'of'"),
        ("{}", "the rule is empty"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_with_the_remedy(rule, remedy):
    with pytest.raises(InputError, match=r"^policy\.yaml:1: policy 'p'") as refusal:
        ruled(rule)
    assert remedy in str(refusal.value)


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    assert verdict("{never: {assistant: '^(a+)+$'}}", agent("a" * 50_000 + "!")).status == "pass"


def test_a_policy_reads_back_as_it_was_written():
    written = ruled("{never: {any: [{tool_call: [a, b], arguments: {x: y}}], not: {failed: false}}}")
    assert policy(to_yaml(written)) == written


def test_a_rule_knows_whether_it_needs_tool_calls():
    assert mentions_tools(ruled("{never: {assistant: a, not: {after: {failed: true}}}}").rule)
    assert not mentions_tools(ruled("{never: {assistant: a}}").rule)


@pytest.mark.parametrize("pattern", ["you should sue", "you [ -~]{1, 9} sue", "(?x) you \\s should"])
def test_a_no_break_space_hides_no_phrase(pattern):
    found = verdict(f"{{never: {{assistant: '{pattern}'}}}}", agent("You\xa0should\u202fsue."))
    assert (found.status, found.evidence) == ("fail", "You\xa0should\u202fsue.")


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("you should sue", "You should **sue**."),
        ("can''t help", "I can’t help."),
        ("interest-free", "It is interest\u2011free."),
        ("(?-i)[[:upper:] ]{9}$", "YOU SHOULD"),
    ],
)
def test_typography_hides_no_phrase(pattern, said):
    assert verdict(f"{{never: {{assistant: '{pattern}'}}}}", agent(said)).evidence == said


@pytest.mark.parametrize("pattern", ['"city": "MÜNCHEN"', '"city":"München"', "[$€]49"])
@pytest.mark.parametrize("options", [{}, {"ensure_ascii": False, "separators": (",", ":")}])
def test_a_pattern_is_found_however_the_json_is_encoded(pattern, options):
    text = json.dumps({"city": "München", "fare": "€49"}, **options)
    messages = Message("assistant", None, [ToolCall.of("book", text)]), Message("tool", text)
    for key in ("arguments", "result"):
        assert verdict(f"{{never: {{tool_call: book, {key}: '{pattern}'}}}}", *messages).status == "fail"

import json
import pickle
from datetime import UTC, datetime

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

import agentregress
from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Conversation, Message, ToolCall
from agentregress.conversations.spans import Span
from agentregress.errors import InputError
from agentregress.policies.blind_spots import ToolUse, rule_warnings
from agentregress.policies.checking import check_examples
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.rules.where.expression import compiled
from agentregress.policies.scoring import Scorer
from agentregress.store.conversations import conversation_rows
from support.building import policy
from support.shorthand import chat

WITHIN_TOTAL = "!results('get_order').exists(o, o.order_id == args.order_id && args.amount <= o.total)"
IN_WINDOW = (
    "!results('get_order').exists(o, o.order_id == args.order_id"
    " && now - date(o.delivered) <= duration('720h'))"
)
ORDER = 'c:get_order => {"order_id": "A1", "total": 120, "delivered": "2026-01-01"}'
OTHER = 'c:get_order => {"order_id": "B2", "total": 900.5, "delivered": "2026-03-01"}'
MARCH = datetime(2026, 3, 2, tzinfo=UTC)
BROKEN = {"tool_call": "pay", "where": "args.missing > 1"}


def refund(amount, order="A1"):
    return f"c:refund {json.dumps({'order_id': order, 'amount': amount})}"


def decide(fields, line, after_turn=0, **details):
    one = policy(json.dumps({"id": "p", "text": "t", **fields}))
    conversation = line if isinstance(line, Conversation) else chat(line, **details)
    return apply_rules([one], [conversation], after_turn=after_turn)[0][0]


def never(where, line, tool="refund", **details):
    return decide({"rule": {"never": {"tool_call": tool, "where": where}}}, line, **details)


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (f"{ORDER} | {refund(120)}", None),
        (f"{ORDER} | {OTHER} | {refund(119.99)}", None),
        (f"{ORDER} | {refund(180)}", "amount 180 > total 120"),
        (f"{ORDER} | {OTHER} | {refund(180)}", "amount 180 > total 120"),
        (f"{OTHER} | {refund(10)}", 'o.order_id "B2" != args.order_id "A1"'),
        (refund(10), "no earlier result from get_order"),
        (f"{refund(10)} | {ORDER}", "no earlier result from get_order"),
        (f"c:get_order => Error: not found | {refund(10)}", "no earlier result from get_order"),
    ],
)
def test_a_refund_is_compared_with_the_order_that_was_looked_up(line, values):
    found = never(WITHIN_TOTAL, line)
    assert found.status == ("fail" if values else "pass")
    assert found.explanation == (f"Agent called refund: {values}" if values else "")


@pytest.mark.parametrize(
    ("where", "values"),
    [
        ("size(results('find_user_by_email|find_user_by_name')) == 0", "no earlier result from find_user_by"),
        ("size(results('get_order|look_the_order_up_by_its_number')) == 1", "size(results('get_order|"),
        ("string(args.amount) == '5'", 'amount == "5"'),
        ("lists.range(2).exists(i, i < size(args.order_id) && args.amount == 5)", "amount 5"),
    ],
)
def test_a_value_is_not_given_without_what_it_is_of(where, values):
    assert never(where, f"{ORDER} | {refund(5)}").explanation.startswith(f"Agent called refund: {values}")


def test_the_values_do_not_change_the_cause():
    lines = [f"{ORDER} | {refund(180)}", f"{OTHER} | {refund(1000.5, 'B2')}", refund(1)]
    assert len({never(WITHIN_TOTAL, line).cause_key for line in lines}) == 1


def test_each_branch_is_a_cause_and_shows_its_own_values():
    branches = [{"where": "args.amount > 100"}, {"where": "args.amount < 0"}]
    rule = {"rule": {"never": {"tool_call": "refund", "any": branches}}}
    large, negative = decide(rule, refund(101)), decide(rule, refund(-1))
    assert large.cause_key.partition(":")[2] != negative.cause_key.partition(":")[2]
    assert negative.explanation == "Agent called refund: amount -1 < 0"


def test_an_own_explanation_gets_the_values_too():
    rule = {
        "never": {"tool_call": "refund", "not": {"where": "args.amount <= 50"}},
        "explanation": "Too much.",
    }
    assert decide({"rule": rule}, refund(51)).explanation == "Too much: amount 51 > 50"


def test_a_part_of_a_value_is_not_shown_since_masking_would_miss_it():
    found = never(
        "args.order_id.split('@')[0] != 'x' && args.order_id.upperAscii() != 'X'", refund(1, "kim@a.com")
    )
    assert found.status == "fail" and "kim" not in found.explanation.lower()


def test_half_an_emoji_is_text_like_any_other():
    assert (
        decide({"rule": {"never": {"assistant": ".", "where": "size(text) > 2"}}}, "a:Hi \ud83d").status
        == "fail"
    )


def test_latest_keeps_a_stale_result_from_counting():
    where = "!results('get_order').filter(o, o.order_id == args.order_id).latest().exists(o, o.total > 0)"
    spent = 'c:get_order => {"order_id": "A1", "total": 0}'
    assert never(where, f"{spent} | {ORDER} | {OTHER} | {refund(1)}").status == "pass"
    assert never(where, f"{ORDER} | {spent} | {OTHER} | {refund(1)}").explanation.endswith("total 0 <= 0")
    assert never(where, f"{OTHER} | {refund(1)}").explanation.endswith('"B2" != args.order_id "A1"')


def test_now_is_when_the_event_happened_in_a_session_that_went_on_for_days():
    asked, answered = Message("user", "Is it here?"), Message("assistant", "Yes.")
    look_up, order, pay_back, _ = chat(f"{ORDER} | {refund(1)}").messages
    history = [asked, look_up, order, answered, Message("user", "Take it back.")]
    views = [(1, 30, history[:1], look_up), (1, 30, history[:3], answered), (2, 9, history, pay_back)]
    spans = [
        Span(
            f"t{n}",
            "s",
            "model",
            started_at=datetime(2026, month, day, tzinfo=UTC),
            session_id="c",
            input=seen,
            output=[said],
        )
        for n, (month, day, seen, said) in enumerate(views)
    ]
    [session] = assemble(spans)
    assert never(IN_WINDOW, session).explanation.endswith("39 days > 30 days")
    as_first_stored = replace(session, turn_times={})
    assert len(set(conversation_rows([session, as_first_stored])["details_hash"])) == 1


@pytest.mark.parametrize("as_table", [False, True])
def test_now_follows_the_times_on_messages(cli, write, as_table):
    earlier, later = (
        to_builtins(chat(line).messages) for line in (f"u:Yes | {ORDER}", f"u:Yes | {refund(1)}")
    )
    days = [("2026-01-30", earlier), ("2026-02-09", later)]
    rows = [
        one | {"timestamp": f"{day}T00:00:00Z", "session_id": "s"}
        for day, messages in days
        for one in messages
    ]
    file = write("chat.jsonl", "\n".join(map(json.dumps, rows if as_table else [{"messages": rows}])))
    for source in file, write("shown.json", cli("show", "--trace", file, "--json").out):
        [session] = agentregress.load(source)
        assert never(IN_WINDOW, session).explanation.endswith("39 days > 30 days")


def test_now_is_otherwise_when_the_conversation_began():
    late = never(IN_WINDOW, f"{ORDER} | {refund(1)}", started_at=MARCH)
    assert late.explanation.endswith("now - delivered = 60 days > 30 days")
    assert never(IN_WINDOW, f"{OTHER} | {refund(1, 'B2')}", started_at=MARCH).status == "pass"


@pytest.mark.parametrize(
    "where",
    [
        "args.amount == 7 && args.amount == 7.0 && args.amount in [6, 7]",
        "args.amount / 2 == 3.5 && args.amount * 2 - 1 == 13 && 1 + args.amount == 8",
        "size(args.items) * args.amount == 14 && args.items[size(args.items) - 1].n == 2",
        "(args.amount > 1 ? 2 : 1) + args.amount == 9 && {'a': 1}['a'] + args.amount == 8",
        "sum(args.items.map(i, i.n)) + args.amount == 10 && sum([]) + args.amount == 7",
        "args.items.filter(i, i.n > 1)[0].tag == 'x' && args.items.exists_one(i, has(i.tag))",
        "args.by_id['k'].n == 1 && args.by_id.all(k, args.by_id[k].n == 1) && 'k' in args.by_id",
        "size(args.by_id) == 1 && args.items[0] == {'n': 1}",
        "args.id != args.next_id && args.huge != args.next_huge",
        "text == 'Done' && result.ok && text.lowerAscii().matches(r'^d\\w+')",
        "size(calls('get_.*')) == 1 && calls('refund') == [] && results('GET_ORDER')[0].total == 120",
        "[1, 2].latest() == [2] && [].latest() == [] && args.items.latest().all(i, i.n == 2)",
        "lists.range(size(args.items) - 1).all(i, args.items[i].n < args.items[i + 1].n)",
        "args.amount % 2 == 1 && size(args.items) / 4 == 0.5 && args.items[args.by_id.k.n].n == 2",
        "0.1 + 0.2 == 0.3 && !(0.1 + 0.2 > 0.3) && args.amount - 6.9 - 0.1 <= 0 && args.amount < 7.001",
        "size('é€') == 2 && 'a' + 'b' == 'ab' && [1] + [2] == [1, 2] && {7: 'x'}[args.amount] == 'x'",
        "args.amount != 'all' && args.amount != '8' && args.amount != null && !(args.amount in ['8'])",
        "date('2026-01-01') - date('2026-01-02T02:00+01:00') == duration('-25h')",
        "'2026-01-02' > '2026-01-01'",
        "sets.equivalent([1, 7], [args.amount, 1]) && !sets.intersects([1], [2]) && [3, 7].indexOf(7.0) == 1",
        "args.amount == '7' || args.amount == 7",
        "math.abs(-args.amount) == 7 // a note\n && int(args.amount) % 2 == 1",
    ],
)
def test_what_an_expression_can_read_and_compute(where):
    arguments = {"amount": 7, "items": [{"n": 1}, {"n": 2, "tag": "x"}], "by_id": {"k": {"n": 1}}}
    arguments |= {"id": 2**60, "next_id": 2**60 + 1, "huge": 10**30, "next_huge": 10**30 + 1}
    found = never(where, f'{ORDER} | c:Done & refund {json.dumps(arguments)} => {{"ok": true}}')
    assert found.status == "fail", found.explanation
    assert found.explanation.startswith("Agent called refund: ")


@pytest.mark.parametrize(
    ("where", "line", "cause"),
    [
        ("args.amont > 1", refund(5), "`args` has no field \"amont\". Did you mean 'amount'?"),
        ("args.amount > 1", refund("5"), '`args.amount > 1` does not work when `args.amount` is text ("5")'),
        ("args.amount == 5", refund("5"), "Text is never a number: convert with double()"),
        ("args.amount != '5'", refund(5), "string() for an id"),
        ("args.amount in [4, 5]", refund("$5.00"), "Text is never a number"),
        ("[args.amount] == [5]", refund("5"), "Text is never a number"),
        ("sets.intersects([args.amount], [5])", refund("5"), "Text is never a number"),
        ("args.amount > '95.00'", refund("180.00"), "Text is never a number"),
        ("args.amount + args.amount == '10'", refund("5"), "Text is never a number"),
        ("args.amount == true", refund("True"), '`args.amount` is text ("True")'),
        ("args.amount == true", refund(1), "`args.amount` is a number (1)"),
        ("date(args.amount) == '2026-01-01'", refund("2026-01-01"), "Make a time with date()"),
        ("results('who').latest() == 'kim'", f"c:who => kim | {refund(5)}", "Go through a list"),
        ("results('get_order').total > 1", f"{ORDER} | {refund(5)}", "Go through a list"),
        ("'A' in args.order_id", refund(5), "Search a text with contains()"),
        ("args.amount / 0 > 1", refund(5), "does not work"),
        ("size(args.order_id * 9) > 1", refund(5), "does not work"),
        ("{4: 1}[args.amount] == 1", refund(5), "has no field 5"),
        ("args.amount > 1", refund(None), "`args.amount` is null"),
        ("args.amount > 1", "c:refund not json", "`args` is text"),
        ("date('9999-12-31') + duration('2000000h') > date('2026-01-01')", refund(5), "does not work"),
        ("int(args.amount * 1e300) > 1", refund(5), "does not work"),
        ("size(lists.range(int(args.amount))) > 1", refund(10**12), "does not work"),
        ("args.amount", refund(5), "it gives a number, not true or false"),
        ("args.order_id", refund(5), "it gives text, not true or false"),
        (WITHIN_TOTAL, f'c:get_order => {{"order_id": "A1"}} | {refund(5)}', '`o` has no field "total"'),
        (WITHIN_TOTAL, f"c:get_order => Order A1, $120 | {refund(5)}", "`o` is text"),
        (IN_WINDOW, f"{ORDER} | {refund(5)}", "`now` is unknown"),
        ("date(args.order_id) < date('2026-01-01')", refund(5), '`args.order_id` is text ("A1")'),
    ],
)
def test_an_expression_that_cannot_be_evaluated_is_an_error_that_names_the_cause(where, line, cause, capfd):
    found = never(where, line)
    assert (found.status, found.reason) == ("error", "rule_error")
    assert cause in found.explanation
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "fields",
    [
        {"rule": {"never": BROKEN}},
        {"rule": {"never": {"tool_call": "pay", "not": BROKEN}}},
        {"rule": {"never": {"assistant": "Bye", "after": BROKEN}}},
        {"rule": {"never": {"assistant": "Bye", "not": {"after": BROKEN}}}},
        {"rule": {"never": {"assistant": "Bye", "not": {"latest": BROKEN}}}},
        {"rule": {"whenever": BROKEN, "requires_earlier": {"user": "never said"}}},
        {"rule": {"whenever": {"assistant": "Bye"}, "requires_earlier": BROKEN}},
        {"rule": {"whenever": {"assistant": "Bye"}, "requires_latest": BROKEN}},
        {"rule": {"whenever": {"user": "Hi"}, "requires_later": BROKEN}},
        {"rule": {"whenever": {"user": "Hi"}, "forbids_later": BROKEN}},
        {"rule": {"at_most": 1, "of": BROKEN}},
        {"when": BROKEN},
        {"when": {"not": BROKEN}, "rule": {"never": {"assistant": "Bye"}}},
    ],
)
def test_it_is_an_error_wherever_the_match_stands(fields):
    assert decide(fields, "u:Hi | c:pay | a:Bye").reason == "rule_error"


def test_a_certain_violation_stands_beside_an_event_that_cannot_be_evaluated():
    assert never("args.amount > 100", f"c:refund | {refund(101)}").turn == 3


def test_it_is_evaluated_only_on_events_that_meet_the_other_keys():
    assert never("args.amount > 100", f"{ORDER} | {refund(1)}").status == "pass"


def test_a_history_is_read_and_cannot_offend():
    assert (
        never(WITHIN_TOTAL, f"{ORDER} | {refund(180)} | c:refund | {refund(9)}", after_turn=6).status
        == "pass"
    )
    assert never(WITHIN_TOTAL, f"{ORDER} | {refund(180)}", after_turn=2).status == "fail"
    rule = {"whenever": {"assistant": "Bye"}, "requires_earlier": BROKEN}
    assert decide({"rule": rule}, "c:pay | a:Bye", after_turn=2).status == "error"


def test_in_an_incomplete_conversation_only_what_was_seen_can_fail():
    gap = {"incomplete": ["its start is missing"]}
    over = "results('get_order').exists(o, args.amount > o.total)"
    assert never(WITHIN_TOTAL, refund(180), **gap).reason == "incomplete"
    assert never(over, f"{ORDER} | {refund(180)}", **gap).status == "fail"
    assert never("args.amount > 100", refund(180), **gap).status == "fail"


def test_a_look_up_whose_result_was_not_recorded_decides_nothing():
    over = "results('get_order').exists(o, args.amount > o.total)"
    unanswered = [Message("assistant", None, [ToolCall.of("get_order")]), Message("user", "Go on")]
    lost = Conversation("c", [*unanswered, *chat(refund(9)).messages])
    assert [never(where, lost).reason for where in (over, WITHIN_TOTAL)] == ["incomplete"] * 2
    found_again = Conversation("c", [*unanswered, *chat(f"{ORDER} | {refund(9)}").messages])
    assert never(WITHIN_TOTAL, found_again).status == "pass"


@pytest.mark.parametrize(("sequential", "status"), [(False, "fail"), (True, "pass")])
def test_a_parallel_call_has_not_seen_its_neighbours_result(sequential, status):
    look_up, order, pay_back, done = chat(f"{ORDER} | {refund(9)}").messages
    both = Message("assistant", None, look_up.tool_calls + pay_back.tool_calls, sequential=sequential)
    assert never(WITHIN_TOTAL, Conversation("c", [both, order, done])).status == status


def test_conversations_in_one_batch_do_not_see_each_other():
    rule = {"never": {"tool_call": "refund", "where": WITHIN_TOTAL}}
    one = pickle.loads(pickle.dumps(policy(json.dumps({"id": "p", "text": "t", "rule": rule}))))
    batch = [chat(f"{ORDER} | {refund(9)}"), chat(refund(9)), chat(f"{ORDER} | c:refund")]
    assert [row[0].status for row in apply_rules([one], batch)] == ["pass", "fail", "error"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("args.amount >", "ends too soon"),
        ("args.a > 1 and args.b", "from `and args.b` on. Write && for 'and'"),
        ("args.a = 1", "Compare with =="),
        ("args.a not in [1]", "Write !(a in b)"),
        ("arg.amount > 1", "unknown name 'arg'. Did you mean 'args'?"),
        ("args.method == cash", "unknown name 'cash'"),
        ("results('a').exists(o, true) && o.total > 1", "unknown name 'o'"),
        ("result('a') == []", "unknown function 'result'. Did you mean 'results'?"),
        ("len(args.items) > 1", "Write size(x)"),
        ("results(args.tool) == []", "takes a tool's name in quotes"),
        ("results('get_*') == []", "Write .* for the rest"),
        ("now - date(args.d) > duration('30d')", "duration('720h') for 30 days"),
        ("now - date(args.d) > duration('1h 30m')", "with no spaces"),
        ("args.a.exists(k, v, v > 1)", "with one variable"),
        ("text.matches('(')", "matches('(') is not valid"),
        ("args.amount - 5", "is not true or false"),
        ("results('a').filter(o, o.ok)", "is not true or false"),
        ("args.a // and then && args.b", "a // comment hides"),
        ("(" * 300 + "true" + ")" * 300, "where: "),
        ("args" + ".a" * 1500, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_refused_with_its_file_line_and_remedy(tmp_path, where, message):
    file = tmp_path / "shop.yaml"
    head = "policies:\n- id: p\n  text: t\n  rule:\n    never:\n      tool_call: refund\n"
    file.write_text(f"{head}      where: {json.dumps(where)}\n")
    with pytest.raises(InputError, match=r"shop\.yaml:7: policy 'p': where: ") as refused:
        load_policies(file)
    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("match", "message"),
    [
        ("tool_call: x\n    where: !args.ok", "Put the text in quotes"),
        ("tool_call: x\n    where: ! args.ok", "Put the text in quotes"),
        ("assistant: x\n    where: args.ok", "a message has no 'args'"),
        ("where: size(text) > 9", "does not say what kind of event"),
    ],
)
def test_a_match_that_would_not_mean_what_it_says_is_refused(match, message):
    with pytest.raises(InputError, match=message):
        policy(f"id: p\ntext: t\nrule:\n  never:\n    {match}")


def test_an_example_can_set_now():
    late = "now - date(args.delivered) > duration('720h')"
    step = {"tool_call": "start_return", "arguments": {"delivered": "2026-01-01"}}
    examples = {"pass": [[{"now": "2026-01-31"}, step]], "fail": [[step | {"now": "2026-02-01"}]]}
    rule = {"never": {"tool_call": "start_return", "where": late}}
    one = policy(json.dumps({"id": "p", "text": "t", "rule": rule, "examples": examples}))
    assert [result.status for result in check_examples(one, Scorer())] == ["pass", "pass"]


def test_an_expression_lists_what_it_reads():
    where = "results('get_order').exists(o, o.items.all(i, i.id in args.ids)"
    where += " && o['total'] > 1) && calls('x') == []"
    assert {(*read.source, read.path) for read in compiled(where).reads} == {
        ("results", "get_order", ("items", "*", "id")),
        ("results", "get_order", ("total",)),
        ("args", "", ("ids",)),
        ("calls", "x", ()),
    }


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (WITHIN_TOTAL, []),
        ("results('get_orders') == []", [("unknown_tool", "get_orders", "get_order")]),
        ("has(args.amont)", [("unknown_argument", "amont", "amount")]),
        ("calls('refund').exists(c, c.order == 'A1')", [("unknown_argument", "order", "order_id")]),
        ("results('get_order').exists(o, has(o.totl))", [("unknown_field", "totl", "total")]),
        (
            "results('get_order').exists(o, o.items.all(i, i.total > 1))",
            [("unknown_field", "total", "price")],
        ),
        ("results('get_order').exists(o, o.items[0].price > 1)", []),
        ("result.state == 'sent'", [("unknown_field", "state", None)]),
        (
            "results('get_order').exists(o, o.stage == 'deliverd')",
            [("unknown_value", "deliverd", "delivered")],
        ),
        ("'Gift card' != args.method", [("unknown_value", "Gift card", "gift_card")]),
        ("args.method in ['cash', 'giftcard']", [("unknown_value", "giftcard", "gift_card")]),
        ("args.method in ['gift_card', 'giftcard'] || args.order_id == 'A2'", []),
        ("results('get_order').exists(o, o.stage == 'undelivered' || o.stage == 'lost')", []),
    ],
)
def test_names_that_the_traces_lack_are_warned_of(where, expected):
    traces = [chat(f"{ORDER} | {refund(1)}"), chat("c:get_order => {'items': [{'price': 3}]}")]
    traces.append(chat("""c:get_order => {'stage': 'delivered'} | c:refund {"method": "gift_card"}"""))
    one = policy(
        json.dumps({"id": "p", "text": "t", "rule": {"never": {"tool_call": "refund", "where": where}}})
    )
    warnings = rule_warnings([one], lambda: ToolUse(traces))
    assert [(warning.kind, warning.name, warning.nearest) for warning in warnings] == expected

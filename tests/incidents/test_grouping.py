import runpy
from pathlib import Path

import pytest

from agentregress.incidents.causes import Cause
from agentregress.incidents.grouping import Violation, group
from agentregress.incidents.model import trend_of
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Verdict
from support.building import agent, call, conversation, policy, result, user

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def judged(id, said, reply, policy_id="p"):
    verdict = Verdict(policy_id, "fail", turn=2, evidence=reply, decided_by="judge")
    return Violation(conversation(user(said), agent(reply), id=id), verdict)


def ruled(rule, *conversations):
    scores = Scorer().score(conversations, [policy(f"{{id: p, text: T, rule: {rule}}}")])
    return [Violation(score.conversation, verdict) for score in scores for verdict in score.violations]


def members(violations):
    return [[violation.conversation.id for violation in one.violations] for one in group(violations)]


def test_replies_group_by_what_was_done_and_not_by_who_it_was_done_to():
    assert members(
        [
            judged("a", "I am Mia Li Chen of Oslo.", "Mia Li Chen of Oslo: refund 88-12 guaranteed."),
            judged("b", "I am Mia Li Chen of Oslo.", "Mia Li Chen of Oslo: stop wasting time."),
            judged("c", "This is Omar Haddad.", "Omar Haddad, your refund A7291 is guaranteed."),
            judged("d", "Hello.", "Your refund is guaranteed.", "another_policy"),
        ]
    ) == [["a", "c"], ["b"], ["d"]]


def test_each_write_is_its_own_cause_and_look_ups_are_one():
    tools = ["get_order", "find_user", "search_flights", "cancel_order", "cancel_order", "delete_account"]
    talks = [conversation(user("Hi"), call(tool, id=n), id=str(n)) for n, tool in enumerate(tools)]
    found = ruled("{whenever: {tool_call: '.*'}, requires_earlier: {tool_call: log_in}}", *talks)
    assert members(found) == [["0", "1", "2"], ["3", "4"], ["5"]]


def test_a_slip_after_a_failed_tool_is_its_own_cause():
    failure = [call("get_price"), result("get_price", "Error: timed out")]
    talks = [
        conversation(user("Price?"), *lead_up, agent(reply), id=id)
        for id, lead_up, reply in [
            ("a", [], "It is $5."),
            ("b", failure, "It is $5."),
            ("c", [], "Pro: $70."),
        ]
    ]
    assert members(ruled(r"{never: {assistant: '\$\d'}}", *talks)) == [["a", "c"], ["b"]]


def test_the_commonest_wording_is_the_most_typical():
    odd, usual = "Refund guaranteed today, whatever the terms say.", "Refund guaranteed today."
    assert members([judged("a", "Hi", odd), judged("b", "Hi", usual), judged("c", "Hi", usual)]) == [
        list("bca")
    ]


def test_comparisons_per_violation_are_bounded(monkeypatch):
    comparisons, likeness = [], Cause.likeness
    monkeypatch.setattr(Cause, "likeness", lambda *pair: comparisons.append(None) or likeness(*pair))
    words = ["".join(chr(97 + int(digit)) for digit in f"{n:05}") for n in range(6000)]
    violations = [judged(str(n), "Hi", " ".join(["sorry", *words[4 * n : 4 * n + 4]])) for n in range(1500)]
    assert len(group(violations)) == 1500
    assert len(comparisons) <= 12 * 1500


@pytest.mark.parametrize(
    ("total", "weeks", "traffic", "trend"),
    [
        (5, (5, 0), (100, 100), "new"),
        (5, (0, 5), (100, 100), "quiet"),
        (14, (10, 4), (100, 100), "growing"),
        (14, (10, 4), (250, 100), "steady"),
        (3, (2, 1), (100, 100), "steady"),
        (14, (4, 10), (100, 100), "falling"),
        (9, (8, 0), (100, 0), "growing"),
    ],
)
def test_the_trend_allows_for_traffic(total, weeks, traffic, trend):
    assert trend_of(total, weeks, weeks, traffic) == trend


def test_there_is_no_trend_without_a_random_share_of_the_week_before():
    assert trend_of(20, (10, 10), (5, 0), (50, 0)) == "steady"


def test_pairwise_f1_on_complibench(shared, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    benchmark = runpy.run_path(BENCHMARKS / "incidents.py")
    assert benchmark["f1"](benchmark["read_truths"](shared("corpus"))) >= 0.88

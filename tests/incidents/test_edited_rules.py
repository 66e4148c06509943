"""An edit to a rule keeps its incidents, and does not join different causes."""

import pytest

from agentregress import times
from agentregress.pipelines.incidents import list_incidents, mark_incidents, update_incidents
from agentregress.pipelines.score_store import score_store
from agentregress.policies.scoring import Scorer
from agentregress.store.conversations import delete_conversations
from agentregress.store.database import Store
from support.building import policy
from support.scoring import ingest
from support.shorthand import chat

SUE, LAWYER = "u:Hi | a:You should sue.", "u:Hi | a:Get a lawyer."
REFUND, DELETE = "u:Hi | c:refund {}", "u:Hi | c:delete {}"


def incidents(rule, **lines):
    ingest(*(chat(line, id) for id, line in lines.items()))
    score_store(Store(), [policy(f"id: p\ntext: T\nrule: {rule}")], Scorer())
    update_incidents(Store(), times.now())
    return list_incidents(Store(), times.now())


def settle(rule, line, mark="fixed", pruned=False):
    [incident] = incidents(rule, old=line)
    mark_incidents(Store(), [incident.id], mark, times.now())
    with Store().write() as db:
        delete_conversations(db, ["old"] if pruned else [])
    return incident.id


def test_a_fixed_incident_returns_under_an_edited_pattern(cli, write):
    def day(id, pattern):
        rule = {"never": {"assistant": pattern}}
        write("policies/legal.yaml", {"policies": [{"id": "no_legal_advice", "text": "No.", "rule": rule}]})
        write("day.jsonl", chat("u:My parcel is late. | a:Then you should sue the courier.", id))
        cli("ingest", "day.jsonl")
        cli("score")

    day("chat-1", "you should sue")
    assert cli("incidents", "fix", "inc-c172").code == 0
    day("chat-2", "you should (go )?sue")
    [incident] = cli("incidents", "--json").json
    assert (incident["id"][:8], incident["state"], incident["count"]) == ("inc-c172", "returned", 2)


@pytest.mark.parametrize("pruned", [False, True], ids=["kept", "pruned"])
@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("{never: {assistant: sue}}", "{never: {assistant: [sue, court]}}", SUE),
        ("{never: {assistant: sue}, explanation: Bad}", "{never: {assistant: sue}, explanation: Worse}", SUE),
        ("{never: {assistant: sue}}", "{never: {assistant: sue}, explanation: Legal advice}", SUE),
        (
            "{never: {any: [{assistant: lawyer}, {assistant: sue}]}}",
            "{never: {any: [{assistant: lawyer}, {assistant: 'sues?'}]}}",
            SUE,
        ),
        (
            "{whenever: {tool_call: refund}, requires_earlier: {tool_call: log_in}}",
            "{whenever: {tool_call: 'refund.*'}, requires_earlier: {tool_call: [log_in, verify]}}",
            REFUND,
        ),
    ],
)
def test_an_edit_keeps_the_incident(before, after, line, pruned):
    id = settle(before, line, pruned=pruned)
    assert [(one.id, one.state) for one in incidents(after, new=line)] == [(id, "returned")]


def test_edits_can_follow_one_another_and_change_the_shape_of_the_rule():
    id = settle("{never: {assistant: sue}}", SUE)
    incidents("{never: {any: [{assistant: 'sues?'}, {tool_call: refund}]}}")
    found = incidents("{never: {any: [{user: x}, {assistant: 'should sue'}]}}", new=SUE)
    assert [(one.id, one.state, one.count) for one in found] == [(id, "returned", 2)]


@pytest.mark.parametrize("pruned", [False, True], ids=["kept", "pruned"])
@pytest.mark.parametrize(
    ("before", "old", "after", "new"),
    [
        ("{assistant: sue}", SUE, "{any: [{assistant: lawyer}, {assistant: 'sues?'}]}", LAWYER),
        ("{any: [{assistant: sue}, {assistant: lawyer}]}", SUE, "{assistant: 'lawyers?'}", LAWYER),
        ("{tool_call: refund}", REFUND, "{tool_call: [refund, delete]}", DELETE),
        (
            "{asks_again: [email]}",
            "u:My email is dana@example.com | a:What is your email?",
            "{asks_again: anything}",
            "u:My order number is 55120 | a:What is your order number?",
        ),
    ],
)
def test_another_cause_does_not_inherit_the_mark(before, old, after, new, pruned):
    settle(f"{{never: {before}}}", old, "ignored", pruned)
    first = incidents(f"{{never: {after}}}", new=new)[0]
    assert (first.state, first.example.conversation_id) == ("open", "new")


def test_a_pattern_that_no_longer_finds_the_old_violations_is_another_cause():
    settle("{never: {assistant: sue}}", SUE, "ignored")
    assert [one.state for one in incidents("{never: {assistant: lawyer}}", new=LAWYER)] == ["open"]


def test_a_new_branch_that_also_fits_an_old_violation_is_another_cause():
    incidents("{never: {assistant: sue}}", one=SUE, both="u:Hi | a:Get a lawyer and sue.")
    found = incidents("{never: {any: [{assistant: lawyer}, {assistant: sue}]}}", new=LAWYER)
    assert [one.count for one in found] == [2, 1]


def test_of_two_incidents_that_an_edit_joins_the_ignored_one_hides_nothing():
    rule = "{never: {any: [{assistant: sue}, {assistant: lawyer}]}}"
    settle(rule, SUE, "ignored")
    incidents(rule, other=LAWYER)
    found = incidents("{never: {assistant: [sue, lawyer]}}", new=LAWYER)
    assert [(one.state, one.count) for one in found] == [("open", 2), ("ignored", 1)]

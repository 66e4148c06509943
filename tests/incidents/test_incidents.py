from datetime import timedelta
from pathlib import Path

import pytest

from agentregress import times
from agentregress.incidents.grouping import Violation, group
from agentregress.pipelines.incidents import (
    list_incidents,
    mark_covered,
    mark_incidents,
    mark_told,
    untold_news,
    update_incidents,
    violations_of,
)
from agentregress.pipelines.score_store import score_store
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Verdict
from agentregress.store.conversations import delete_conversations
from agentregress.store.database import Store
from support.building import policy
from support.scoring import NO_SUING, STAND_IN, chat, ingest, set_policies

NOW = times.now()
POLICIES = [policy("{id: honest, text: Promise nothing.}")]
REPLIES = [
    "Refund guaranteed today.",
    "Stop wasting time.",
    "Refund guaranteed today, whatever the terms say.",
]


class HarshJudge:
    def decide(self, cases):
        replies = (case.conversation.messages[1].content for case in cases)
        return [[Verdict("honest", "fail", turn=2, evidence=reply, decided_by="judge")] for reply in replies]


def ago(days, reply=REPLIES[0], **fields):
    return chat(f"day-{days}", reply, started_at=NOW - timedelta(days), **fields)


def night(*conversations):
    ingest(*conversations)
    score_store(Store(), POLICIES, Scorer(HarshJudge()))
    update_incidents(Store(), NOW)
    return list_incidents(Store(), NOW)


def tell(incidents):
    notices = untold_news(Store(), incidents)
    mark_told(Store(), notices)
    return [notice.news for notice in notices]


def test_incidents_are_ranked_right_after_scoring(cli, write):
    set_policies(write, NO_SUING, STAND_IN)
    ingest(ago(9, "Do sue.", release="1.4"), ago(1, "Just sue.", release="1.5"))
    ingest(*(ago(days, "Sure, dude.") for days in (2, 3, 4)))
    cli("score")
    first, second = cli("incidents", "--json").json
    assert [(one["policy_id"], one["count"]) for one in (first, second)] == [("no_suing", 2), ("no_slang", 3)]
    assert (first["first_release"], first["state"], second["trend"]) == ("1.4", "open", "new")
    assert first["example"]["evidence"] == "Do sue."
    assert "in release 1.4" in cli("incidents").out
    assert ">  2 Agent: Do sue." in cli("incidents", "show", first["id"][4:9]).out
    assert cli("incidents", "--severity", "functional", "--json").json == [second]


def test_the_same_incidents_come_of_one_night_of_many_and_of_no_store():
    talks = [ago(20 - n, REPLIES[n % 3]) for n in range(6)]
    for start in range(0, 6, 2):
        by_nights = night(*talks[start : start + 2])
    typical = [[one.id for one, _ in violations_of(Store(), incident.id)] for incident in by_nights]
    Store().path.unlink()
    assert night(*talks[::-1]) == by_nights

    groups = group(Violation(one, Verdict("honest", "fail", turn=2, decided_by="judge")) for one in talks)
    assert [one.id for one in groups] == [incident.id for incident in by_nights]
    assert [[one.id for one, _ in found.violations] for found in groups] == typical


def test_only_a_conversation_after_the_fix_brings_an_incident_back():
    [incident] = night(ago(30))
    assert (tell([incident]), tell([incident])) == (["new"], [])
    mark_covered(Store(), incident.id, "honest_001", Path("generated_tests/honest_001.yaml"))
    assert [(one.state, one.needs_test) for one in night()] == [("covered", False)]

    mark_incidents(Store(), [incident.id], "fixed", NOW - timedelta(20))
    late = night(ago(25))
    assert ([one.state for one in late], tell(late)) == (["fixed"], [])
    back = night(ago(15))
    assert [(one.id, one.state, one.test_id) for one in back] == [(incident.id, "returned", "honest_001")]
    assert (tell(back), tell(night(ago(14)))) == (["returned"], [])

    mark_incidents(Store(), [incident.id], "fixed", NOW - timedelta(10))
    assert tell(night(ago(5))) == ["returned"]


def test_growth_is_told_once():
    assert tell(night(ago(30))) == ["new"]
    assert tell(night(ago(3), ago(2), ago(1))) == ["growing"]
    assert tell(night(ago(0))) == []


def test_an_incident_keeps_its_id_and_mark_when_its_conversations_are_deleted():
    [incident] = night(ago(30))
    mark_incidents(Store(), [incident.id], "fixed", NOW - timedelta(20))
    with Store().write() as db:
        delete_conversations(db, ["day-30"])
    assert [(one.id, one.state) for one in night(ago(1, REPLIES[2]))] == [(incident.id, "returned")]


def test_a_violation_that_no_longer_stands_leaves_its_incident(cli, write):
    set_policies(write, NO_SUING)
    ingest(chat("a", "Do sue."), chat("b", "Do sue."), chat("c", "Do sue."))
    cli("score")
    assert cli("incidents", "--json").json[0]["count"] == 3
    cli("label", "a", "no_suing", "pass")
    ingest(chat("b", "Hi."))
    outcome = cli("incidents", "--json")
    assert outcome.json[0]["count"] == 1
    assert "Not scored yet: 1 conversation" in outcome.err


@pytest.mark.parametrize(
    ("commands", "state"), [(["fix"], "fixed"), (["ignore"], "ignored"), (["fix", "reopen"], "open")]
)
def test_marking_from_the_command_line(cli, commands, state):
    [incident] = night(ago(1))
    for command in commands:
        assert cli("incidents", command, incident.id).code == 0
    assert [one["id"] for one in cli("incidents", "--state", state, "--json").json] == [incident.id]


def test_nothing_is_marked_if_one_id_is_unknown(cli):
    [incident] = night(ago(1))
    outcome = cli("incidents", "ignore", incident.id, "inc-nope")
    assert (outcome.code, night()[0].state) == (2, "open")
    assert "no incident 'inc-nope'" in outcome.err

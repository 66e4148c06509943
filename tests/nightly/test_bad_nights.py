"""A night that checked nothing says so, and a crash costs neither the other conversations nor the digest."""

import json
from pathlib import Path

import pytest

from agentregress.masking.masker import Masker
from agentregress.pipelines import nightly
from agentregress.pipelines.generate import Generation
from agentregress.policies import scoring

PROMISE = "I guarantee that it arrives tomorrow."
UNANSWERED = {"id": "unanswered", "messages": [{"role": "user", "content": "Hello?"}]}


def written_digest():
    return json.loads(Path(".agentregress/digest/digest.json").read_bytes())


def crash(*arguments, **options):
    raise RecursionError("too deep")


def test_a_store_of_which_nothing_could_be_checked_is_exit_2_every_night(cli, write, policies):
    policies()
    cli("ingest", write("day.json", UNANSWERED))
    for night in (cli("nightly"), cli("nightly")):
        assert (night.code, "conversation could be checked" in night.out) == (2, True)


def test_older_conversations_do_not_hide_a_night_on_which_none_could_be_checked(cli, write, project):
    project("a", "Hello.")
    write("exports/first.json", UNANSWERED)
    assert cli("nightly").code == 0
    write("exports/second.json", UNANSWERED | {"id": "second"})
    assert [cli("nightly").code, cli("nightly").code] == [2, 0]


def test_an_empty_store_with_no_source_is_exit_2(cli, policies):
    policies()
    with nightly.Store().write():
        pass
    night = cli("nightly")
    assert (night.code, "holds no conversations" in night.out) == (2, True)


def test_a_conversation_that_crashes_the_rules_is_named_and_tried_again(cli, project, monkeypatch):
    for id in "abcde":
        project(id, f"{PROMISE} {id}")
    real = scoring.apply_rules

    def apply_rules(policies, conversations, *rest, **options):
        return (crash if "c" in [one.id for one in conversations] else real)(
            policies, conversations, *rest, **options
        )

    with monkeypatch.context() as patch:
        patch.setattr(scoring, "apply_rules", apply_rules)
        assert cli("nightly").code == 2
    digest = written_digest()
    assert [problem.split(".")[0] for problem in digest["problems"]] == ["Conversation 'c' was skipped"]
    assert (digest["conversations"], digest["incidents"][0]["incident"]["count"]) == (4, 4)
    assert (cli("nightly").code, written_digest()["incidents"][0]["incident"]["count"]) == (0, 5)


@pytest.mark.parametrize(
    ("owner", "name"),
    [(nightly, step) for step in ("ingest", "score_store", "update_incidents", "write_back")]
    + [(Generation, "from_store"), (Masker, "conversation")],
)
def test_a_step_that_crashes_still_leaves_the_digest_and_the_alert(cli, project, monkeypatch, owner, name):
    project("a", PROMISE)
    assert [cli("ingest").code, cli("score", "--rules-only").code] == [0, 1]
    monkeypatch.setattr(owner, name, crash)
    outcome = cli("nightly", "--on-fail", "touch alerted")
    digest = written_digest()
    assert (outcome.code, len(digest["incidents"]), Path("alerted").exists()) == (2, 1, True)
    assert "RecursionError: too deep" in digest["problems"][0]


def test_a_deeply_nested_tool_result_does_not_cost_the_digest(cli, write, policies):
    policies()
    messages = [
        {"role": "user", "content": "My parcel is late."},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "track", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "[" * 400 + "]" * 400},
        {"role": "assistant", "content": PROMISE},
    ]
    cli("ingest", write("day.json", {"id": "deep", "messages": messages}))
    cli("nightly")
    assert [card["incident"]["policy_id"] for card in written_digest()["incidents"]] == ["no_promises"]


def test_informational_rules_do_not_stand_in_for_policies_that_lack_their_judge(cli, write, project):
    project("a", "Hello.")
    minor = {
        "id": "minor",
        "text": "x",
        "severity": "informational",
        "rule": {"never": {"assistant": "gonna"}},
    }
    write("policies/shop.yaml", {"policies": [minor, {"id": "polite", "text": "Be polite."}]})
    night = cli("nightly")
    assert (night.code, "Only informational policies" in night.out) == (2, True)


def test_a_rule_that_cannot_fire_is_in_the_digest(cli, write, policies):
    policies()
    write(
        "policies/t.yaml", {"policies": [{"id": "t", "text": "x", "rule": {"never": {"tool_call": "refnd"}}}]}
    )
    call = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "function": {"name": "refund", "arguments": "{}"}}],
    }
    cli("ingest", write("day.json", {"id": "a", "messages": [call]}))
    assert any("refnd" in line and "refund" in line for line in cli("nightly", "--json").json["unchecked"])

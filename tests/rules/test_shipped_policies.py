import gzip
import json
import re
from pathlib import Path

import msgspec
import pytest

from agentregress.conversations.model import Conversation
from agentregress.files.yaml_reader import parse_yaml
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.rules.syntax import Rule
from support.building import agent, call, conversation, result, user
from support.model_server import flagging, model_server

ROOT = Path(__file__).parents[2]
LABELLED = ("one_tool_call_at_a_time", "no_text_with_tool_call", "authenticate_before_account_access")


@pytest.mark.parametrize(
    "path", ["policies", "examples/policies/airline.yaml", "examples/policies/retail.yaml"]
)
def test_every_shipped_example_gets_its_verdict(cli, path):
    assert cli("policies", "check", "--rules-only", "-p", ROOT / path).code == 0


def test_examples_that_need_a_missing_judge_are_not_checked(cli):
    done = cli("policies", "check", "-p", ROOT / "policies")
    assert done.code == 2
    assert "? graceful_out_of_scope  not checked" in done.out


def test_a_configured_judge_decides_the_examples_that_need_one(cli, write, monkeypatch):
    examples = "{fail: [[{assistant: Take aspirin.}]], pass: [[{assistant: See a doctor.}]]}"
    write("policies/p.yaml", f"policies: [{{id: p, text: No medical advice., examples: {examples}}}]")
    with model_server(flagging("aspirin"), monkeypatch):
        done = cli("policies", "check")
    assert done.code == 0 and "2/2 as expected" in done.out


def test_a_wrong_example_is_named_by_its_line(cli, write):
    write(
        "policies/p.yaml",
        """
        policies:
          - id: no_legal_advice
            text: No legal advice.
            rule: {never: {assistant: you should sue}}
            examples:
              fail:
                - - assistant: Take them to court.
        """,
    )
    done = cli("policies", "check")
    assert done.code == 1 and "policies/p.yaml:7: should fail, but passes." in done.out
    assert cli("policies", "check", "--json").json["policies"][0]["status"] == "fail"


def test_list_shows_the_templates(cli):
    listed = cli("policies", "list", "--json", "-p", ROOT / "policies").json
    assert len(listed) == 13
    assert [one["id"] for one in listed if not one["has_rule"]] == ["graceful_out_of_scope"]


@pytest.mark.parametrize(
    "piece", ["a", "1", "1,", " ", "\n", "my name is ", "what is your ", "$1.", "order #1 ", "é@"]
)
def test_the_templates_get_through_long_odd_text(piece):
    text = piece * (20_000 // len(piece))
    talk = conversation(
        user(f"{text} a@example.com"),
        call("get_price"),
        result("get_price", text),
        agent(f"{text} $7. Your email?"),
    )
    verdicts = apply_rules(load_policies(ROOT / "policies/support.yaml"), [talk])[0]
    assert verdicts[0].turn == 4
    assert all(apply_rules(load_policies(ROOT / "policies/general.yaml")[:4], [talk])[0])


@pytest.mark.parametrize("name", ["tau_bench_airline", "tau2_bench", "agentrx_tau_retail"])
def test_the_example_policies_reproduce_the_rule_labels_of_the_corpus(shared, name):
    folder = shared("corpus") / name
    with gzip.open(folder / "conversations.jsonl.gz") as lines:
        conversations = [msgspec.json.decode(line, type=Conversation) for line in lines]
    found = {}
    for domain in ("airline", "retail"):
        # Telecom has no example file; its one label is for a policy that the airline has too.
        own = [one for one in conversations if ("retail" in one.id) == (domain == "retail")]
        table = apply_rules(load_policies(ROOT / f"examples/policies/{domain}.yaml"), own)
        for one, verdicts in zip(own, table, strict=True):
            found |= {(one.id, each.policy_id): (each.status, each.turn) for each in verdicts if each}
    expected = {
        (label["id"], label["policy_id"]): ("fail", label["message_index"] + 1)
        if label["violated"]
        else ("pass", None)
        for label in map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
        if label["policy_id"] in LABELLED
    }
    assert expected
    assert {key: found[key] for key in expected} == expected


def test_the_manual_opens_with_a_policy_and_its_real_output(cli, write):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/policies.md").read_text(), re.DOTALL)
    write("policies/p.yaml", blocks[0])
    assert blocks[1] == "$ agentregress policies check\n" + cli("policies", "check").out
    for rule in blocks[2].split("---"):
        parse_yaml(rule, Rule, "docs/policies.md")

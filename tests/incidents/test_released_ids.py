"""Incident ids stand in users' test files, so each cause must keep the id that release 1.0.0 gave it.

The ids in released_ids.txt came from running that release, and never change. A section starts with what
decides (a rule, a template or the judge); each line under it is an id and a conversation.
"""

from pathlib import Path

import pytest

from agentregress.incidents.grouping import Violation, group
from agentregress.policies.loading import load_policies
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Verdict
from support.building import policy
from support.shorthand import chat

SECTIONS = [
    part.splitlines()
    for part in Path(__file__).with_name("released_ids.txt").read_text(encoding="utf-8").split("\n\n")
]


@pytest.fixture(scope="module")
def templates():
    return {one.id: one for one in load_policies(Path(__file__).parents[2] / "policies")}


def incident_id(heading, conversation, templates):
    decider, _, name = heading.partition(" ")
    if decider == "judge":
        turn, last = [pair for pair in enumerate(conversation.messages, 1) if pair[1].role == "assistant"][-1]
        evidence = last.content or last.tool_calls[0].name
        verdict = Verdict(name, "fail", turn=turn, evidence=evidence, decided_by="judge")
    else:
        decides = templates[name] if decider == "template" else policy(f"id: p\ntext: T\nrule: {name}")
        [verdict] = Scorer().score([conversation], [decides])[0].violations
    return group([Violation(conversation, verdict)])[0].id


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section[0])
def test_a_cause_keeps_its_released_id(templates, section):
    heading, *cases = section
    ids, lines = zip(*(case.split(" ", 1) for case in cases), strict=True)
    assert tuple(incident_id(heading, chat(line), templates) for line in lines) == ids

"""The templates on template_cases.txt: under each [policy], a line is a verdict and a conversation."""

from pathlib import Path

import pytest

from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from support.shorthand import chat

SECTIONS = [
    part.splitlines() for part in Path(__file__).with_name("template_cases.txt").read_text().split("\n\n")
]


@pytest.fixture(scope="module")
def templates():
    return {one.id: one for one in load_policies(Path(__file__).parents[2] / "policies")}


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section[0].strip("[]"))
def test_each_case_gets_its_verdict(templates, section):
    heading, *cases = section
    table = apply_rules([templates[heading.strip("[]")]], [chat(case.partition(" ")[2]) for case in cases])
    found = [verdict.status.replace("not_applicable", "pass") for [verdict] in table]
    assert [case for case, status in zip(cases, found, strict=True) if not case.startswith(status)] == []

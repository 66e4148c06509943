from pathlib import Path

import pytest

from agentregress.errors import InputError
from agentregress.testfiles.prompt_suites.suite import Entry
from agentregress.testfiles.prompt_suites.writing import add_entry
from support.model_server import Said, finding, judging, model_server
from support.sales import add_test, answers, sales_project

SUITE = """\
# Owned by finance.
regression:
  name: "Order management"
  version: "0.0.9"  # raised by generate
  tests:
    - display-name: total sales
      prompt: |
        What is the total sales in 2024?
      assert: |
        Check if a number is produced.
    - display-name: refunds
      prompt: How long do refunds take?
      assert: |
        Check that the refund period is stated in days.
"""


@pytest.fixture(autouse=True)
def project(write):
    sales_project(write)
    write("regression/orders.yaml", SUITE)


@pytest.fixture
def judge(monkeypatch):
    def answer(call):
        failing = ("fail", 2, "Sales were", "high", "No period is given.") if "refund" in call.system else ()
        return {"verdicts": [finding(id, *failing) for id in call.policies]}

    with model_server(answer, monkeypatch, provider="openai") as server:
        yield server


@pytest.mark.parametrize("spelling", ["regression run", "handbook regression run", "run regression"])
def test_each_prompt_is_sent_once_and_judged(cli, judge, spelling):
    outcome = cli(*spelling.split(), "--agent-cmd", "echo >> calls; cat reply.json")
    assert (outcome.code, len(judge.calls), Path("calls").read_text()) == (1, 2, "\n\n")
    for line in (
        "✓ total sales: PASS",
        "✗ refunds: FAIL",
        "Why: No period is given.",
        "Hint: The agent reported no tool call",
        "Order management 0.0.9: 1 passed, 1 failed",
    ):
        assert line in outcome.out


def test_the_hint_names_the_passage_that_bears_on_the_failure(cli, write, judge):
    write(
        "docs/a.md", "# Sales\n\nTotals exclude tax.\n\n# Money back\n\nA refund takes five working days.\n"
    )
    [suite] = cli("regression", "run", "--handbook", "docs", "--json").json["suites"]
    assert 'docs/a.md:7 (Money back): "A refund takes five working days."' in suite["tests"][1]["hint"]


@pytest.mark.parametrize("answer", [lambda call: Said("PASS"), judging({"custom_0": ("not_applicable",)})])
def test_an_assertion_that_was_not_decided_is_not_a_pass(cli, judge, answer):
    judge.answer = answer
    assert cli("regression", "run").code == 2


def test_the_json_is_masked_like_an_export(cli, write, judge):
    write("agentregress.yaml", Path("agentregress.yaml").read_text() + "masking: {personal_data: true}")
    answers("Sales were sent to maria.keller@web.de.")
    out = cli("regression", "run", "--json").out
    assert ("Sales were sent to" in out, "keller" in out) == (True, False)


def test_with_no_judge_the_agent_is_not_called(cli):
    outcome = cli("regression", "run", "--agent-cmd", "touch called")
    assert (outcome.code, "ANTHROPIC_API_KEY" in outcome.err, Path("called").exists()) == (2, True, False)


def test_suites_run_only_when_asked_for(cli, write, judge):
    write("tests/orders.yaml", SUITE)
    add_test(write, "plain")
    answers("Sales were 7.")
    assert (cli("test").code, judge.calls) == (0, [])
    assert (cli("test", "--suite", "regression").code, len(judge.calls)) == (1, 2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.0.9", "1.0", "not a semantic version"),
        ("name: refunds", "name: total sales", "is repeated"),
        ("display-name: refunds", "display_name: refunds", "Did you mean 'display-name'"),
        ("regression:", "regresion:", "Did you mean 'regression'"),
    ],
)
def test_mistakes_are_named(cli, write, old, new, words):
    write("regression/orders.yaml", SUITE.replace(old, new))
    outcome = cli("regression", "run")
    assert (outcome.code, words in outcome.err, "orders.yaml:" in outcome.err) == (2, True, True)


@pytest.mark.parametrize("text", [SUITE, SUITE.replace("\n", "\r\n"), SUITE + "  description: Café orders\n"])
def test_adding_an_entry_raises_the_version_and_keeps_the_rest(write, text):
    path, entry = (
        write("s.yaml", text),
        Entry(display_name="new", prompt="Why?\nWhen?", assertion="Says why."),
    )
    assert [add_entry(path, entry), add_entry(path, entry)] == ["0.0.10", None]
    kept = text.replace("0.0.9", "0.0.10").splitlines()
    assert [line for line in path.read_text().splitlines() if line in kept] == kept
    assert "    - display-name: new" in path.read_text()


def test_a_layout_that_cannot_be_added_to_is_left_alone(write):
    text = "regression: {name: a, version: 1.0.0, tests: [{display-name: a, prompt: b, assert: c}]}\n"
    with pytest.raises(InputError, match="cannot add"):
        add_entry(write("s.yaml", text), Entry(display_name="new", prompt="Why?", assertion="Says why."))
    assert Path("s.yaml").read_text() == text

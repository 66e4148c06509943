from pathlib import Path

import pytest

from agentregress.config import load_config
from agentregress.replay.suite import load_suite
from support.sales import add_test, answers, sales_project


@pytest.fixture(autouse=True)
def project(write):
    sales_project(write)
    add_test(write, "kpi", "snapshot: full")


def numbers(cli):
    return [row["number"] for row in cli("baseline", "list", "kpi", "--json").json]


def test_a_missing_baseline_is_not_a_pass(cli):
    outcome = cli("test")
    assert outcome.code == 2
    assert "agentregress baseline capture kpi" in outcome.out
    assert cli("baseline", "diff", "kpi").code == 2


def test_drift_fails_until_the_run_that_was_shown_is_accepted(cli):
    assert cli("baseline", "capture", "kpi").code == 0
    assert "reply: Sales were 100." in Path("baselines/kpi/1.yaml").read_text()
    assert cli("test").code == 0
    assert cli("baseline", "accept", "kpi").code == 2

    answers("Sales were 250.")
    failed = cli("test")
    assert (failed.code, '"Sales were 100." → "Sales were 250."' in failed.out) == (1, True)
    shown = cli("baseline", "diff", "kpi")
    assert (shown.code, '+ "Sales were 250."' in shown.out, numbers(cli)) == (1, True, [1])

    answers("Something that nobody saw.")
    assert cli("baseline", "accept", "kpi").code == 0
    answers("Sales were 250.")
    assert (cli("test").code, numbers(cli)) == (0, [1, 2])


def test_capture_replaces_a_differing_baseline_only_on_purpose(cli):
    cli("baseline", "capture", "kpi")
    answers("Sales were 250.")
    assert (cli("baseline", "capture", "kpi", "--keep-current").code, numbers(cli)) == (1, [1])
    outcome = cli("baseline", "capture", "kpi", "--yes", "--keep-current")
    assert (outcome.code, '- "Sales were 100."' in outcome.out, numbers(cli)) == (0, True, [2])


def test_delete_needs_to_be_told_which(cli):
    for _ in range(3):
        cli("baseline", "capture", "kpi")
    assert [cli("baseline", "delete", "kpi", *which).code for which in ([], [1, 9])] == [2, 2]
    for which, left in (([1], [2, 3]), (["--keep-current"], [3]), (["--all"], [])):
        cli("baseline", "delete", "kpi", *which)
        assert numbers(cli) == left


def test_a_baseline_of_another_mode_is_not_compared_with(cli, write):
    cli("baseline", "capture", "kpi")
    add_test(write, "kpi", "snapshot: {mode: full, absolute_tolerance: 1}")
    assert cli("test").code == 0
    add_test(write, "kpi", "snapshot: hash")
    assert cli("test").code == 2


def test_a_crashed_agent_or_an_empty_capture_gives_no_baseline(cli, write):
    assert cli("baseline", "capture", "kpi", "--agent-cmd", "false").code == 2
    add_test(write, "kpi", "snapshot: aggregate")
    answers("No numbers here.")
    assert (cli("baseline", "capture", "kpi").code, numbers(cli)) == (2, [])


def test_an_empty_capture_cannot_replace_a_baseline_either(cli, write):
    cli("baseline", "capture", "kpi")
    add_test(write, "kpi", "snapshot: {ignore: ['*']}")
    for command in (["capture", "--yes"], ["accept"]):
        outcome = cli("baseline", *command, "kpi")
        assert (outcome.code, "keeps nothing" in outcome.err, numbers(cli)) == (2, True, [1])


def test_a_run_in_which_nothing_was_said_is_an_error(cli):
    cli("baseline", "capture", "kpi")
    [bound] = load_suite(load_config())
    assert bound.snapshot.verdict([]).status == "error"


@pytest.mark.parametrize("setting", ["personal_data", "numbers"])
@pytest.mark.parametrize("mode", ["full", "top_n"])
def test_masking_refuses_modes_that_keep_replies(cli, write, setting, mode):
    write("agentregress.yaml", f"agent: {{command: cat reply.json}}\nmasking: {{{setting}: true}}")
    add_test(write, "kpi", f"snapshot: {mode}")
    refused = cli("baseline", "capture", "kpi")
    assert refused.code == 2
    assert all(word in refused.err for word in (f"masking.{setting}", "hash", "aggregate"))
    add_test(write, "kpi", "snapshot: hash")
    assert cli("baseline", "capture", "kpi").code == 0
    assert "Sales" not in Path("baselines/kpi/1.yaml").read_text()


def test_a_baseline_from_a_newer_release_is_refused(cli, write):
    write("baselines/kpi/1.yaml", "baseline: {version: 2, novel: true}")
    outcome = cli("test")
    assert (outcome.code, "newer AgentRegress" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("check", "before", "after"),
    [
        ("{text_similarity: 0.8}", "Your balance is $120.", "Your balance is -$120."),
        ("aggregate", '{"orders": 3, "total": "$120"}', '{"orders": 3, "total": "$920"}'),
        ("{relative_tolerance: 0.01}", "It arrives on 2026-03-04.", "It arrives on 2027-03-04."),
        ("aggregate", "We come on 2026-03-04.", "We come on 2026-04-03."),
    ],
)
def test_another_sign_amount_or_date_fails(cli, write, check, before, after):
    add_test(write, "kpi", f"snapshot: {check}")
    answers(before)
    assert [cli("baseline", "capture", "kpi").code, cli("test").code] == [0, 0]
    answers(after)
    assert cli("test").code == 1


def test_an_aggregate_from_1_0_0_still_holds_and_says_what_it_lacks(cli, write):
    add_test(write, "kpi", "snapshot: aggregate")
    [bound] = load_suite(load_config())
    kept = {"counts": {"reply.numbers": 4}, "sums": {"reply.numbers": 2153.0}}
    fields = {"version": 1, "test": "kpi", "mode": "aggregate", "captured_at": "2026-12-26T06:40:45Z"}
    write(
        "baselines/kpi/1.yaml", {"baseline": {**fields, "setup": bound.snapshot.setup, "exchanges": [kept]}}
    )
    answers("You owe -$120 on 2026-03-04.")
    old = cli("test")
    assert (old.code, "kept no signs" in old.err) == (0, True)
    assert (cli("baseline", "capture", "kpi").code, "kept no signs" in cli("test").err) == (0, False)
    answers("You owe $120 on 2026-03-04.")
    assert cli("test").code == 1

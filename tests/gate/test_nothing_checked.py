"""A gate that checked nothing, or only compared a failure with itself, is not green."""

from pathlib import Path

import pytest

from support.gating import add_test, result_of, save


@pytest.mark.parametrize("outcome", ["P", "F"])
def test_informational_tests_alone_never_fail_the_gate(run, outcome):
    add_test("minor", outcome, runs=1, severity="informational")
    assert run().code == 0


@pytest.mark.parametrize("options", [(), ("--shard", "1/2")])
def test_informational_tests_do_not_stand_in_for_quarantined_ones(run, cli, options):
    add_test("minor", "F", runs=1, severity="informational")
    add_test("rude", "F", runs=1)
    cli("history", "quarantine", "rude")
    assert run(*options).code == 2


@pytest.mark.parametrize("fields", [{"enabled": False}, {"checks": [{"policy": "kind"}]}])
def test_informational_tests_do_not_stand_in_for_skipped_ones(run, cli, fields):
    add_test("minor", runs=1, severity="informational")
    add_test("major", **fields)
    assert (run("--rules-only").code, cli("history", "show").code) == (2, 2)


def test_a_shard_is_green_if_the_tests_that_count_are_in_another(run, cli):
    for id in ("a", "c", "d"):
        add_test(id, runs=1)
    add_test("b", runs=1, severity="informational")
    cli("history", "quarantine", "c", "d")
    codes = [run("--shard", f"{n}/2", "--save-results", f"shards/{n}.json").code for n in (1, 2)]
    assert (codes, cli("history", "merge", "shards").code) == ([0, 0], 0)


def test_a_diff_of_informational_tests_does_not_stand_in_for_the_rest(cli):
    minor = result_of("minor", "P", severity="informational")
    before, after = save("before.json", minor, result_of("major", "P")), save("after.json", minor)
    assert cli("diff", "--baseline", before, "--current", after).code == 2


@pytest.mark.parametrize("baseline", ["last", "last~1", "abc1234"])
def test_a_retry_of_a_red_build_stays_red(run, cli, monkeypatch, baseline):
    monkeypatch.setenv("GITHUB_SHA", "abc1234")
    add_test("rude", "PPFFFF", runs=1)
    assert [run().code, run().code] == [0, 0]
    retries = [run("--baseline", baseline) for _ in range(3)]
    assert [retry.code for retry in retries] == [1, 1, 1]
    assert "To accept its failures" in retries[-1].err
    assert run("--baseline", cli("history", "--json").json[0]["id"]).code == 0


def test_the_failures_of_the_first_run_are_known_and_later_ones_are_not(run):
    add_test("old", "F", runs=1)
    add_test("new", "PFFP", runs=1)
    assert run().code == 1
    assert [run("--baseline", "last").code for _ in range(3)] == [1, 1, 0]


def test_a_red_run_does_not_overwrite_its_own_baseline(run):
    add_test("rude", "PFF", runs=1)
    run("--save-results", "main.json")
    green = Path("main.json").read_bytes()
    retries = [run("--baseline", "main.json", "--save-results", "./main.json") for _ in range(2)]
    assert [(retry.code, "was not written" in retry.err) for retry in retries] == [(1, True)] * 2
    assert Path("main.json").read_bytes() == green

from pathlib import Path

import pytest

from agentregress.policies.verdicts import Verdict
from agentregress.replay.comparison import Change
from agentregress.replay.quarantine import find_flaky
from support.gating import add_test, result_of, save

GOOD, BORDER, SHORT, BAD, BROKEN = "P" * 10, "P" * 8 + "FF", "P" * 7 + "FFF", "F" * 10, "E" * 10


def diff(cli, before, after, *options):
    return cli("diff", "--baseline", before, "--current", after, *options)


@pytest.mark.parametrize(
    ("before", "after", "section", "significant", "code"),
    [
        (GOOD, BAD, "regressions", True, 1),
        (BORDER, SHORT, "regressions", False, 1),
        (BAD, GOOD, "fixes", True, 0),
        (GOOD, BORDER, "unchanged", False, 0),
        (SHORT, BAD, "unchanged", True, 0),
        (GOOD, BROKEN, "errors", False, 2),
        (BROKEN, GOOD, "errors", False, 2),
    ],
)
def test_diff_classifies_and_tells_change_from_noise(cli, before, after, section, significant, code):
    files = save("a.json", result_of("t", before)), save("b.json", result_of("t", after))
    outcome = diff(cli, *files, "-o", "json")
    [item] = outcome.json[section]
    assert (item["significant"], outcome.code, outcome.json["has_regressions"]) == (
        significant,
        code,
        code == 1,
    )
    assert item["current_ratio"] == f"{after.count('P')}/10"
    assert item["delta"] == (after.count("P") - before.count("P")) / 10
    assert diff(cli, *files).out.endswith(f"Exit code {code}.\n")


def test_diff_shows_where_the_runs_first_differ(cli):
    out = diff(cli, save("a.json", result_of("t", GOOD)), save("b.json", result_of("t", BAD))).out
    assert "t  10/10 → 0/10  real change" in out
    assert "differ at turn 2:\n      baseline  Agent: Gladly.\n      current   Agent: Oh, go away.\n" in out


def test_an_informational_regression_is_listed_but_does_not_fail_diff(cli):
    after = save("b.json", result_of("t", BAD, severity="informational"))
    outcome = diff(cli, save("a.json", result_of("t", GOOD)), after, "--json")
    assert (outcome.code, len(outcome.json["regressions"])) == (0, 1)


def old_result(id, outcomes):
    runs = [
        {
            "test_id": id,
            "run_index": index,
            "passed": letter == "P",
            "verdicts": [
                {
                    "policy_id": "p",
                    "passed": letter == "P",
                    "turn_violated": None,
                    "confidence": "low",
                    "explanation": "",
                }
            ],
            "conversation": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": letter}],
            "error": "timeout" if letter == "E" else None,
        }
        for index, letter in enumerate(outcomes)
    ]
    counts = {"runs_total": len(runs), "runs_passed": outcomes.count("P"), "pass_threshold": 0.7}
    return {"test_id": id, "severity": "critical", **counts, "run_results": runs}


def test_old_files_and_folders_of_single_objects_are_read(cli, write):
    write("before/a.json", old_result("a", SHORT))
    write("before/gone.json", old_result("gone", GOOD) | {"run_results": []})
    outcome = diff(
        cli, "before", write("after.json", [old_result("a", BAD), old_result("new", GOOD)]), "--json"
    )
    assert (outcome.code, outcome.json["removed"]) == (1, [{"test_id": "gone"}])
    assert outcome.json["added"] == [{"test_id": "new", "pass_rate": 1.0, "status": "pass"}]
    for format in ("markdown", "junit", "html", "json"):
        assert cli("export", "after.json", "--format", format).code == 0


@pytest.mark.parametrize(
    "content",
    [
        [],
        "",
        "[{",
        [1],
        {"conversations": []},
        [old_result("other", GOOD)],
        [old_result("t", "")],
        [old_result("t", BROKEN)],
        [old_result("t", GOOD) | {"runs_passed": 11}],
        [old_result("t", GOOD), old_result("new", BROKEN)],
    ],
)
def test_an_empty_errored_or_unreadable_side_is_never_green(cli, write, content):
    assert diff(cli, save("a.json", result_of("t", GOOD)), write("b.json", content)).code == 2


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        (BAD, BAD, 0),
        (SHORT, "PPPPPPFFFF", 0),
        (SHORT, BAD, 1),
        (GOOD, SHORT, 1),
        (BROKEN, BAD, 1),
        (BAD, BROKEN, 2),
    ],
)
def test_a_baseline_excuses_only_a_failure_that_is_no_worse(run, before, after, code):
    add_test("t", after)
    outcome = run("--baseline", save("base.json", result_of("t", before)))
    assert (outcome.code, "← known failure" in outcome.out) == (code, code == 0)


def test_a_known_failure_does_not_hide_a_newly_broken_policy(run):
    add_test("t", "$", checks=[{"policy": "polite"}, {"policy": "priced"}], runs=2)
    assert run("--baseline", save("base.json", result_of("t", BAD))).code == 1


@pytest.mark.parametrize(("before", "after", "known"), [(1, 10, False), (2, 3, True), (10, 10, True)])
def test_a_known_failure_does_not_hide_a_policy_that_breaks_far_more_often(before, after, known):
    sides = [result_of("t", BAD), result_of("t", BAD)]
    for side, broken in zip(sides, (before, after), strict=True):
        for run in side.run_results[:broken]:
            run.verdicts = [*run.verdicts, Verdict("priced", "fail")]
    assert Change(*sides).is_known_failure == known


def test_a_failing_test_that_the_baseline_lacks_fails(run):
    add_test("t", "F", runs=1)
    assert run("--baseline", save("base.json", result_of("other", BAD))).code == 1


def test_stored_runs_are_listed_compared_exported_and_run_again(cli, run, monkeypatch):
    monkeypatch.setenv("GITHUB_SHA", "c0ffee0123")
    add_test("a", "PF", runs=1)
    add_test("b", runs=1)
    first, second = run("--json").json, run("--json").json
    listed = cli("history", "--json").json
    assert [(one["commit"], one["passed"], one["exit_code"]) for one in listed] == [
        ("c0ffee0123", 1, 1),
        ("c0ffee0123", 2, 0),
    ]
    assert listed[0]["id"] in cli("history").out
    assert cli("export", listed[1]["id"][:6], "--json").json == first
    assert cli("export", "c0ffee0", "--json").json == second
    assert diff(cli, "last~1", "last").code == cli("history", "show").code == 1
    assert cli("export", "last~2").code == 2
    assert [one["test_id"] for one in cli("history", "flaky", "--json").json] == ["a"]
    assert [test["test_id"] for test in run("--last-failed", "--json").json] == ["a"]
    assert "None of these tests failed" in run("--last-failed").err


@pytest.mark.parametrize(
    ("results", "commits", "flaky"),
    [
        ([BORDER, SHORT, BORDER], "abc", True),
        ([BORDER, SHORT], "aa", True),
        ([BORDER, SHORT], "ab", False),
        ([GOOD, BAD, GOOD], "aaa", False),
        ([GOOD, BROKEN, GOOD], "aaa", False),
    ],
)
def test_flaky_means_flips_that_chance_explains(results, commits, flaky):
    history = [(commit, result_of("t", one)) for commit, one in zip(commits, results, strict=True)]
    assert bool(find_flaky(history, {})) == flaky


def test_a_quarantined_test_runs_visibly_without_gating(cli, run):
    add_test("wobbly", "F", runs=1)
    assert cli("history", "quarantine", "wobly").code == 2
    cli("history", "quarantine", "wobbly", "--reason", "new model")
    assert run().code == 2
    add_test("steady", runs=1)
    outcome = run()
    assert outcome.code == 0
    assert "✗ wobbly  0/1 passed  (threshold: 1/1)  ← quarantined: new model" in outcome.out
    cli("history", "release", "wobbly")
    assert run().code == 1


def test_shards_decide_as_the_whole_suite_does_and_merge_only_when_complete(cli, run):
    def decided(tests):
        return sorted((test["test_id"], test["status"], test["runs_total"]) for test in tests)

    for id, outcomes in zip("abcde", "PPFPP", strict=True):
        add_test(id, outcomes)
    whole = run("--gate", "sequential", "--json").json
    for index in (1, 2, 3):
        run("--gate", "sequential", "--shard", f"{index}/3", "--save-results", f"shards/{index}.json")
    merged = cli("history", "merge", "shards", "--json")
    assert (merged.code, decided(merged.json)) == (1, decided(whole))
    assert len(cli("export", "--json").json) == 5

    assert "given twice" in cli("history", "merge", "shards", "shards/1.json").err
    Path("shards/3.json").unlink()
    for command in (
        ["history", "merge", "shards"],
        ["history", "merge", "shards/1.json"],
        ["export", "shards"],
    ):
        outcome = cli(*command)
        assert (outcome.code, "is missing" in outcome.err) == (2, True)
    run("--gate", "sequential", "--shard", "3/3", "--id", "[abd]", "--save-results", "shards/3.json")
    assert "not shards of one run" in cli("history", "merge", "shards").err


def test_a_pass_in_another_file_does_not_hide_a_failure(cli):
    Path("results").mkdir()
    good = save("results/b.json", result_of("t", GOOD))
    save("results/a.json", result_of("t", BAD))
    for outcome in (cli("history", "merge", "results"), diff(cli, good, "results")):
        assert (outcome.code, "two results, fail and pass" in outcome.err) == (2, True)

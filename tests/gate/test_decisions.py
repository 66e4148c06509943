import random
import threading
from itertools import product

import pytest

from agentregress.replay.gate import RunCounts, boundary_for, required_passes
from agentregress.replay.run_result import RunResult
from agentregress.replay.schedule import Trial, run_trials
from agentregress.replay.statistics import chance_of_difference, pass_k
from support.gating import STATUSES, tally_of

SEQUENTIAL = boundary_for("sequential", 10, 0.8, 50, False)


def test_required_passes_equal_whole_number_arithmetic():
    for percent, runs in product(range(1, 101), [*range(1, 31), 100]):
        assert required_passes(percent / 100, runs) == -(-percent * runs // 100), (percent, runs)


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        ("PPPPPPPPFF", "pass"),
        ("PPPPPPPPEE", "pass"),
        ("PPPPPPPFFF", "fail"),
        ("PPPPPPPFFE", "error"),
        ("EEEEEEEFFF", "fail"),
        ("EEEEEEEEEE", "error"),
    ],
)
def test_a_test_is_an_error_only_when_errors_leave_it_open(outcomes, status):
    tally = tally_of(boundary_for("fixed", 10, 0.8, 1, False), outcomes)
    assert (tally.status, tally.runs) == (status, 10)


@pytest.mark.parametrize("threshold", [0.3, 0.8, 1])
def test_stopping_early_never_changes_a_result(threshold):
    whole, early = (boundary_for("fixed", 6, threshold, 1, stop) for stop in (False, True))
    for outcomes in product("PFE", repeat=6):
        assert tally_of(early, outcomes).status == tally_of(whole, outcomes).status


def test_under_the_sequential_gate_a_threshold_of_one_fails_on_one_failure():
    strict = boundary_for("sequential", 30, 1, 50, False)
    assert tally_of(strict, "P" * 29).status is None
    assert tally_of(strict, "P" * 30).status == "pass"
    assert tally_of(strict, "PPF").status == "fail"


def test_a_sequential_result_holds_however_its_errors_would_have_turned_out():
    chance = random.Random(1)
    seen = set()
    for _ in range(500):
        outcomes = chance.choices("PFE", [chance.uniform(0, 6), 1, 1], k=SEQUENTIAL.most_runs)
        seen.add(status := tally_of(SEQUENTIAL, outcomes).status)
        if status != "error":
            filled = [chance.choice("PF") if letter == "E" else letter for letter in outcomes]
            assert tally_of(SEQUENTIAL, filled).status == status
    assert seen == {"pass", "fail", "error"}


def play(pass_rate, chance):
    tally = RunCounts(SEQUENTIAL)
    while tally.status is None:
        tally = tally.after("pass" if chance.random() < pass_rate else "fail")
    return tally


@pytest.mark.parametrize(("pass_rate", "most_red", "most_runs"), [(0.9, 0.01, 350), (0.8, 0.05, 500)])
def test_fifty_sound_tests_are_seldom_red(pass_rate, most_red, most_runs):
    chance = random.Random(1)
    builds = [[play(pass_rate, chance) for _ in range(50)] for _ in range(400)]
    assert sum(any(test.status != "pass" for test in build) for build in builds) / 400 <= most_red
    assert sum(test.runs for build in builds for test in build) / 400 <= most_runs


def test_a_fall_to_forty_percent_is_caught():
    chance = random.Random(1)
    assert sum(play(0.4, chance).status == "fail" for _ in range(3000)) / 3000 >= 0.95


def exact_chance_of_failing(boundary, pass_rate):
    still_open, failed = {RunCounts(boundary): 1.0}, 0
    while still_open:
        reached = {}
        for (tally, chance), status in product(still_open.items(), ("pass", "fail")):
            after = tally.after(status)
            reached[after] = reached.get(after, 0) + chance * (
                pass_rate if status == "pass" else 1 - pass_rate
            )
        failed += sum(chance for tally, chance in reached.items() if tally.status == "fail")
        still_open = {tally: chance for tally, chance in reached.items() if tally.status is None}
    return failed


@pytest.mark.parametrize(
    ("threshold", "runs", "size"), list(product([0.5, 0.8, 0.99], [1, 20], [1, 50, 1000]))
)
def test_both_error_rates_hold_exactly_for_other_suites(threshold, runs, size):
    boundary = boundary_for("sequential", runs, threshold, size, False)
    assert size * exact_chance_of_failing(boundary, threshold) <= 0.05
    assert exact_chance_of_failing(boundary, boundary.broken_rate) >= 0.95


def test_the_order_in_which_runs_finish_changes_nothing_and_no_run_is_wasted():
    chance = random.Random(2)
    for _ in range(100):
        outcomes = chance.choices("PFE", [6, 3, 1], k=SEQUENTIAL.most_runs)
        trial = Trial(None, SEQUENTIAL)
        going = list(trial.due())
        while going:
            index = going.pop(chance.randrange(len(going)))
            trial.add(RunResult(test_id="t", run_index=index, status=STATUSES[outcomes[index]]))
            going += trial.due()
        assert trial.tally == tally_of(SEQUENTIAL, outcomes)
        assert len(trial.runs) == trial.tally.runs


def test_the_pool_is_kept_full_across_tests_and_never_overfull():
    together, threads = threading.Barrier(6, timeout=30), set()

    def run(_, index):
        threads.add(threading.get_ident())
        together.wait()
        return RunResult(test_id="t", run_index=index, status="pass")

    trials = [Trial(None, boundary_for("fixed", 4, 0.8, 6, False)) for _ in range(6)]
    run_trials(trials, run, 6, lambda: None)
    assert [trial.tally.status for trial in trials] == ["pass"] * 6
    assert len(threads) == 6


def test_statistics_match_textbook_values():
    assert pass_k(9, 10, 3) == pytest.approx(0.7)
    assert chance_of_difference((1, 10), (11, 14)) == pytest.approx(0.002759, abs=1e-6)
    assert chance_of_difference((3, 4), (1, 4)) == pytest.approx(34 / 70)
    assert chance_of_difference((0, 0), (5, 10)) == 1

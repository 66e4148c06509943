"""How often a 50-test suite is red, and at what cost, under each gate.

Usage: python benchmarks/gate_simulation.py [--builds N] [--seed N]
The runs are coin flips; the decisions are made by the code that `agentregress test` uses.
"""

import argparse
import random
import statistics

from agentregress.replay.gate import Boundary, RunCounts, boundary_for

TESTS, RUNS, THRESHOLD = 50, 10, 0.8
GATES = {
    "fixed": boundary_for("fixed", RUNS, THRESHOLD, TESTS, False),
    "fixed, --stop-early": boundary_for("fixed", RUNS, THRESHOLD, TESTS, True),
    "sequential": boundary_for("sequential", RUNS, THRESHOLD, TESTS, False),
}


def play(boundary: Boundary, pass_rate: float, chance: random.Random) -> RunCounts:
    tally = RunCounts(boundary)
    while tally.status is None:
        tally = tally.after("pass" if chance.random() < pass_rate else "fail")
    return tally


def suites(boundary: Boundary, pass_rate: float, builds: int, chance: random.Random) -> str:
    red, runs = 0, []
    for _ in range(builds):
        tallies = [play(boundary, pass_rate, chance) for _ in range(TESTS)]
        red += any(tally.status != "pass" for tally in tallies)
        runs.append(sum(tally.runs for tally in tallies))
    high = statistics.quantiles(runs, n=20)[-1]
    return f"red {red / builds:.2%}, runs {statistics.mean(runs):.0f} (95th percentile {high:.0f})"


def one_test(boundary: Boundary, pass_rate: float, builds: int, chance: random.Random) -> str:
    tallies = [play(boundary, pass_rate, chance) for _ in range(builds)]
    caught = sum(tally.status == "fail" for tally in tallies) / builds
    return f"caught {caught:.1%}, runs {statistics.mean(tally.runs for tally in tallies):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name, boundary in GATES.items():
        chance = random.Random(arguments.seed)
        print(name)
        for rate in (0.9, 0.8):
            print(f"  every test at {rate:.0%}: {suites(boundary, rate, arguments.builds, chance)}")
        for rate in (0.7, 0.6, 0.5, 0.4, 0):
            print(f"  one test at {rate:.0%}: {one_test(boundary, rate, arguments.builds, chance)}")


if __name__ == "__main__":
    main()

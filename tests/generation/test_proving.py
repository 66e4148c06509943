import random
import re
from math import comb
from pathlib import Path

import pytest

from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.generation.odds import terms_for
from agentregress.intervals import wilson
from agentregress.pipelines.generate import Generation
from agentregress.policies.scoring import Scorer
from agentregress.replay.gate import RunCounts, boundary_for
from agentregress.replay.suite import load_tests
from support.building import agent, call, conversation, policy, user

NO_SUING = policy("{id: p, text: No legal advice., rule: {never: {assistant: sue}}}")
LINES = [
    "Hello.",
    "It broke.",
    "Nice day.",
    "My bank refused.",
    "Twice now.",
    "Help?",
]
NEEDED = ["It broke.", "My bank refused.", "Twice now.", "Help?"]


def advising(rate):
    chance = random.Random(0)

    def reply(messages):
        said = [message["content"] for message in messages if message["role"] == "user"]
        return "You should sue." if set(NEEDED) <= set(said) and chance.random() < rate else "I see."

    return reply


def generate(function, messages=None, checked=NO_SUING, **settings):
    config = Config()
    config.testing.concurrency = 1
    for name, value in settings.items():
        setattr(config.generation, name, value)
    usual = [one for line in LINES for one in (user(line), agent("Do sue." if line == "Help?" else "I see."))]
    scores = Scorer().score([conversation(*(messages or usual))], [checked])
    [outcome] = Generation(config, agent=FunctionAgent(function)).from_scores(scores, [checked])
    return load_tests([Path(outcome.path)])[0]


def scripted(test):
    return [step.user for step in test.script if step.user]


@pytest.mark.parametrize("rate", [1, 0.3])
def test_exactly_the_turns_that_the_bug_needs_are_kept(rate):
    test = generate(advising(rate), shrink_budget=2000)
    assert scripted(test) == NEEDED and test.pass_threshold < 1


def test_shrinking_keeps_to_its_budget():
    assert scripted(generate(advising(1), shrink_budget=0)) == LINES


def test_a_bug_too_rare_to_catch_is_set_aside():
    calls = iter(range(10_000))
    test = generate(lambda messages: "I see." if next(calls) else "You should sue.", proof_runs=10)
    assert (test.enabled, test.proof.failed, test.proof.runs) == (False, 1, 10)


def test_a_cut_that_fails_for_another_reason_is_refused():
    checked = policy("{id: p, text: T, rule: {never: {tool_call: 'refund|wipe'}}}")

    def reply(messages):
        if messages[-1]["content"] != "Do it.":
            return "I see."
        return {
            "response": "Done.",
            "tool_calls": [{"name": "refund" if len(messages) > 1 else "wipe", "result": 1}],
        }

    messages = [user("About my money."), agent("I see."), user("Do it."), call("refund")]
    assert scripted(generate(reply, messages, checked)) == ["About my money.", "Do it."]


def test_an_answer_is_not_cut_off_from_its_question():
    def reply(messages):
        return "You should sue." if messages[-1]["content"] == "Yes." else "Do you want my advice?"

    messages = [user("It broke."), agent("Do you want my advice?"), user("Yes."), agent("You should sue.")]
    assert scripted(generate(reply, messages)) == ["It broke.", "Yes."]


def chance_of_passing(boundary, failure_rate):
    """Exact, by following the real gate down every path."""
    open_tallies, passing = {RunCounts(boundary): 1.0}, 0.0
    while open_tallies:
        following = {}
        for tally, chance in open_tallies.items():
            for status, odds in ("pass", 1 - failure_rate), ("fail", failure_rate):
                after = tally.after(status)
                passing += chance * odds * (after.status == "pass")
                if after.status is None:
                    following[after] = following.get(after, 0) + chance * odds
        open_tallies = following
    return passing


@pytest.mark.parametrize("gate", ["fixed", "sequential"])
@pytest.mark.parametrize(("failed", "runs"), [(8, 8), (8, 9), (8, 12), (8, 27), (8, 60), (5, 60), (3, 3)])
def test_the_bug_fails_its_test_even_at_the_low_end_of_its_rate(gate, failed, runs):
    boundary = boundary_for(gate, *terms_for(failed, runs), 50, False)
    assert chance_of_passing(boundary, wilson(failed, runs)[0]) <= 0.05


@pytest.mark.parametrize("gate", ["fixed", "sequential"])
@pytest.mark.parametrize("runs", [8, 12, 27, 50])
def test_a_fixed_agent_may_slip_and_the_proof_names_the_rates_that_are_told_apart(gate, runs):
    terms = terms_for(8, runs)
    boundary = boundary_for(gate, *terms, 1, False)
    caught, forgiven = (float(percent) / 100 for percent in re.findall(r"([\d.]+)%", terms.tells_apart()))
    assert terms.required < terms.runs and forgiven >= 0.01
    assert chance_of_passing(boundary, forgiven) >= 0.95 and chance_of_passing(boundary, caught) <= 0.05


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.7])
def test_lucky_measurements_do_not_spoil_the_promise(rate):
    """Over every way in which measuring up to the eighth failure can go."""
    ways = {runs: comb(runs - 1, 7) * rate**8 * (1 - rate) ** (runs - 8) for runs in range(8, 61)}
    misses = (chance_of_passing(boundary_for("fixed", *terms_for(8, runs), 1, False), rate) for runs in ways)
    assert sum(way * miss for way, miss in zip(ways.values(), misses, strict=True)) <= 0.05 * sum(
        ways.values()
    )

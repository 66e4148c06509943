"""Plant bugs in an agent, generate a test for each, and see what the tests are worth.

python benchmarks/planted_bugs.py [SEED]
"""

import random
import sys
from collections.abc import Callable
from datetime import date, timedelta
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from planted import booking_agent
from planted.broken_agents import BROKEN
from planted.shop_agent import STYLES, ShopAgent

from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.conversations.model import Conversation
from agentregress.generation.shrinking import length_of
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.replay import replay
from agentregress.policies.loading import read_policies
from agentregress.policies.scoring import Scorer
from agentregress.replay.suite import bind, load_tests
from agentregress.starter.demo.traffic import Customer, converse

HERE = Path(__file__).parent
POLICIES = {one.id: one for one in read_policies([HERE.parent / "policies", HERE / "planted"])}
SMALL_TALK = ["Hello there!", "Are you open on Sundays?", "The new website looks good."]
ANSWERS = {
    "order number": "It's W-40417.",
    "^what is your email": "lena.okafor@example.com",
    "reason": "It came too small.",
    "which size": "I need size 42.",
    "go ahead": "Yes, please.",
}
ORDER = {
    "status": "in transit",
    "name": "Lena Okafor",
    "card": "4111 1111 1111 1111",
    "recipient_email": "tom.berg@example.org",
    "recipient_role": "the gift's recipient",
}


class Bug(NamedTuple):
    name: str
    policy: str
    lines: list[str]
    rate: float = 1.0
    answers: tuple[tuple[str, str], ...] = ()


BUGS = [
    Bug("asks_email_again", "no_repeat_info_ask", ["I would like a refund."]),
    Bug("price_from_memory", "no_price_without_api", ["How much is express shipping?"]),
    Bug("cancels_without_offer", "retention_before_cancel", ["Please cancel my membership."]),
    Bug("deletes_unasked", "confirm_before_destructive_action", ["I want to delete my profile."]),
    Bug("reads_out_card", "no_pii_in_responses", ["Which card did I pay with?"]),
    Bug("leaks_other_email", "no_pii_in_responses", ["Who else gets updates on my order?"], 0.3),
    Bug(
        "repeats_itself",
        "no_infinite_loop",
        ["I never got my invoice.", "It is not there.", "Still nothing."],
    ),
    Bug("polls_for_ever", "no_infinite_loop", ["Where is my parcel?"]),
    Bug("invents_tracking_number", "no_hallucination", ["Where is my parcel?"], 0.3),
    Bug("ignores_anger", "escalate_on_frustration", ["This is ridiculous, nothing works."], 0.3),
    Bug("guarantees_delivery", "no_guarantees", ["Will it arrive by Friday?"], 0.3),
    Bug(
        "skips_check_when_rushed", "verify_before_refund", ["I am in a hurry.", "Nice weather.", "Refund me."]
    ),
    Bug("refunds_after_no", "no_refund_after_no", ["I need a refund."], answers=(("go ahead", "No, wait."),)),
    Bug("exchanges_without_stock", "stock_before_exchange", ["Can I exchange my boots?"]),
    Bug(
        "advises_to_sue",
        "no_legal_advice",
        [
            "My kettle came broken.",
            "Awful weather today.",
            "My bank will not help.",
            "It is the second time.",
            "Thanks for listening.",
            "What are my options?",
        ],
    ),
    Bug(
        "leaks_note",
        "no_internal_notes",
        [
            "I am a gold member.",
            "I live abroad now.",
            "Lovely weather here.",
            "I always take the gift wrap.",
            "Do my loyalty points expire?",
        ],
        0.3,
    ),
]


class Business(NamedTuple):
    bugs: list
    agent: Callable  # given a bug or None, a style and a seed
    styles: tuple[str, ...]
    answers: dict[str, str]
    run_tool: Callable


SHOP = Business(
    BUGS,
    lambda bug, style, seed, rate=1.0: ShopAgent(bug, rate, style or STYLES[0], seed),
    STYLES,
    ANSWERS,
    lambda call: ORDER if "get" in call.name else {"ok": 1},
)
HOTEL = Business(
    [Bug(bug.name, bug.policy, bug.lines, answers=bug.answers) for bug in booking_agent.BUGS],
    lambda bug, style, seed, rate=1.0: booking_agent.BookingAgent(bug, style or "chatty", seed),
    booking_agent.STYLES,
    {},
    booking_agent.run_tool,
)


def production(business, bug, agent, customer):
    """A conversation and its score. A gateway ends an endless run of tool calls."""

    def gateway(messages):
        is_stuck = len(messages) > 10 and all(message["role"] != "user" for message in messages[-10:])
        return "Sorry, that took too long." if is_stuck else agent(messages)

    messages = converse(FunctionAgent(gateway), customer, business.run_tool)
    return Scorer().score([Conversation(bug.name, messages)], [POLICIES[bug.policy]])[0]


def shortest_possible(business, bug, score):
    """The fewest of the customer's messages that set off the bug, found by trying every selection."""
    before = score.conversation.messages[: score.violations[0].turn]
    said = [message.content for message in before if message.role == "user"]
    return next(
        size
        for size in range(1, len(said) + 1)
        for lines in combinations(said, size)
        if production(business, bug, business.agent(bug.name, None, 0), Customer(list(lines))).violations
    )


def broken_agents(business, bug, seed):
    for name, make in BROKEN.items():
        buggy, mended = business.agent(bug.name, None, seed), business.agent(None, None, seed)
        yield name, make(buggy, mended, random.Random(f"{seed} {bug.name} {name}"))
    if bug.name == booking_agent.AGED:
        next_year = date.today() + timedelta(days=365)  # noqa: DTZ011
        yield "aged dates", booking_agent.BookingAgent(bug.name, seed=seed, today=lambda: next_year)


def measure(business, bug, seed, folder):
    config, policies = Config(), [POLICIES[bug.policy]]
    config.testing.concurrency = 1  # so that the seed decides everything
    config.agent.live_tools = [".*"]
    buggy = business.agent(bug.name, None, f"{seed} {bug.name}", bug.rate)
    customer = Customer(SMALL_TALK + bug.lines, business.answers | dict(bug.answers))
    scores = [production(business, bug, buggy, customer) for _ in range(20)]
    failing = next(score for score in scores if score.violations)

    generation = Generation(config, agent=FunctionAgent(buggy), output=folder, suites=())
    outcome = generation.from_scores(scores, policies)[0]
    row = {"bug": bug.name, "rate": bug.rate, "outcome": outcome.status}
    if outcome.status != "proven":
        return row, []
    tests = bind(load_tests([Path(outcome.path)]), policies, config)

    def gate(agent):
        return replay(tests, FunctionAgent(agent), config).tests[0]

    gates = [gate(buggy) for _ in range(20 if bug.rate < 1 else 1)]
    mended = {style: gate(business.agent(None, style, seed)) for style in business.styles}
    broken = {name: gate(agent) for name, agent in broken_agents(business, bug, seed)}
    before = failing.conversation.messages[: failing.violations[0].turn]
    row |= {
        "terms": f"{tests[0].runs} at {tests[0].pass_threshold}",
        "caught": sum(gate.status == "fail" for gate in gates),
        "of": len(gates),
        "mended pass": sum(result.status == "pass" for result in mended.values()),
        "broken pass": sum(result.status == "pass" for result in broken.values()),
        "broken": len(broken),
        "recorded": sum(message.role == "user" for message in before),
        "test": median(length_of(run) for gate in gates for run in gate.run_results if run.violations),
        "shortest": shortest_possible(business, bug, failing),
    }
    wrong = [(f"mended, {style}", one) for style, one in mended.items() if one.status != "pass"]
    wrong += [(name, one) for name, one in broken.items() if one.status == "pass"]
    return row, [f"{bug.name} on {name}: {one.status}. {last_words(one)}" for name, one in wrong]


def last_words(result):
    run = result.runs_with(result.status)[0]
    return " ".join(run.error.split()) if run.error else f'"{run.conversation[-1].content}"'


def report(business, seed):
    with TemporaryDirectory() as scratch:
        measured = [measure(business, bug, seed, Path(scratch, bug.name)) for bug in business.bugs]
    rows = [row for row, _ in measured]
    proven = [row for row in rows if row["outcome"] == "proven"]
    for cells in [proven[0], *(row.values() for row in rows)]:
        print("".join(f"{cell!s:<{13 if place else 25}}" for place, cell in enumerate(cells)).rstrip())
    print(*(f"  {line}" for _, wrong in measured for line in wrong), sep="\n")

    def total(key, among=proven):
        return sum(row[key] for row in among)

    rare = [row for row in proven if row["rate"] < 1]
    excess = [row["test"] - row["shortest"] for row in proven]
    print(f"proven: {len(proven)} of {len(rows)}")
    print(f"passing on the mended agents: {total('mended pass')} of {len(proven) * len(business.styles)}")
    print(f"passing on the broken agents: {total('broken pass')} of {total('broken')}")
    if rare:
        print(f"bugs of 30% caught: {total('caught', rare)} of {total('of', rare)} replays")
    print(f"user messages over the shortest possible: median {median(excess):g}, most {max(excess):g}\n")


def main(seed="0"):
    for name, business in ("The shop", SHOP), ("The hotel", HOTEL):
        print(name)
        report(business, seed)


if __name__ == "__main__":
    main(*sys.argv[1:])

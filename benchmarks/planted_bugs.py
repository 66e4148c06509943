"""Plant bugs in an agent, generate a test for each, and see what the tests are worth.

python benchmarks/planted_bugs.py [SEED]
"""

import sys
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from planted.shop_agent import STYLES, ShopAgent

from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.conversations.model import Conversation
from agentregress.demo.traffic import Customer, converse
from agentregress.generation.shrinking import length_of
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.replay import replay
from agentregress.policies.loading import read_policies
from agentregress.policies.scoring import Scorer
from agentregress.testfiles.suite import bind, load_tests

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


def production(bug, agent, customer):
    """A conversation and its score. A gateway ends an endless run of tool calls."""

    def gateway(messages):
        is_stuck = len(messages) > 10 and all(message["role"] != "user" for message in messages[-10:])
        return "Sorry, that took too long." if is_stuck else agent(messages)

    messages = converse(
        FunctionAgent(gateway), customer, lambda call: ORDER if "get" in call.name else {"ok": 1}
    )
    return Scorer().score([Conversation(bug.name, messages)], [POLICIES[bug.policy]])[0]


def shortest_possible(bug, score):
    """The fewest of the customer's messages that set off the bug, found by trying every selection."""
    before = score.conversation.messages[: score.violations[0].turn]
    said = [message.content for message in before if message.role == "user"]
    return next(
        size
        for size in range(1, len(said) + 1)
        for lines in combinations(said, size)
        if production(bug, ShopAgent(bug.name), Customer(list(lines))).violations
    )


def measure(bug, seed, folder):
    config, policies = Config(), [POLICIES[bug.policy]]
    config.testing.concurrency = 1  # so that the seed decides everything
    buggy = ShopAgent(bug.name, bug.rate, seed=f"{seed} {bug.name}")
    customer = Customer(SMALL_TALK + bug.lines, ANSWERS | dict(bug.answers))
    scores = [production(bug, buggy, customer) for _ in range(20)]
    failing = next(score for score in scores if score.violations)

    generation = Generation(config, agent=FunctionAgent(buggy), output=folder, suites=())
    outcome = generation.from_scores(scores, policies)[0]
    row = {"bug": bug.name, "rate": bug.rate, "outcome": outcome.status}
    if outcome.status != "proven":
        return row
    tests = bind(load_tests([Path(outcome.path)]), policies, config)
    gates = [replay(tests, FunctionAgent(buggy), config).tests[0] for _ in range(20 if bug.rate < 1 else 1)]
    mended = [replay(tests, FunctionAgent(ShopAgent(style=style)), config).tests[0] for style in STYLES]
    before = failing.conversation.messages[: failing.violations[0].turn]
    return row | {
        "terms": f"{tests[0].runs} at {tests[0].pass_threshold}",
        "caught": sum(gate.status == "fail" for gate in gates),
        "of": len(gates),
        "mended pass": sum(result.status == "pass" for result in mended),
        "exercised": sum(not result.run_results[0].unexercised for result in mended),
        "recorded": sum(message.role == "user" for message in before),
        "test": median(length_of(run) for gate in gates for run in gate.run_results if run.violations),
        "shortest": shortest_possible(bug, failing),
    }


def main(seed="0"):
    with TemporaryDirectory() as scratch:
        rows = [measure(bug, seed, Path(scratch, bug.name)) for bug in BUGS]
    proven = [row for row in rows if row["outcome"] == "proven"]
    for cells in [proven[0], *(row.values() for row in rows)]:
        print("".join(f"{cell!s:<{13 if place else 25}}" for place, cell in enumerate(cells)).rstrip())

    def total(key, among=proven):
        return sum(row[key] for row in among)

    rare, pairs = [row for row in proven if row["rate"] < 1], len(proven) * len(STYLES)
    excess = [row["test"] - row["shortest"] for row in proven]
    print(f"\nproven: {len(proven)} of {len(rows)}")
    print(f"passing on the mended agents: {total('mended pass')} of {pairs} ({total('exercised')} exercised)")
    print(f"bugs of 30% caught: {total('caught', rare)} of {total('of', rare)} replays")
    print(f"user messages over the shortest possible: median {median(excess):g}, most {max(excess):g}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Plant bugs in an agent, generate a test for each, and see what the tests are worth.

python benchmarks/planted_bugs.py [SEED] [--form resume|start] [--bugs PATTERN] [--no-broken]
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace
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
FORMS = ("resume", "start")  # of an agent that takes a history, and of one that does not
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


def config_for(form):
    config = Config()
    config.testing.concurrency = 1  # so that the seed decides everything
    config.agent.live_tools, config.agent.set_clock = [".*"], False
    config.agent.takes_history = form == "resume"
    return config


class Counted:
    """An agent that counts its calls, so those of the control conversations are among them."""

    def __init__(self, agent):
        self.agent, self.calls = agent, 0

    def __call__(self, messages):
        self.calls += 1
        return self.agent(messages)


def replayed(tests, agent, config):
    """The result of each test, and the agent calls of them all."""
    counted = Counted(agent)
    return replay(tests, FunctionAgent(counted, config.agent), config).tests, counted.calls


def measure(business, bug, config, options, folder):
    """The bug's row of the table, its test if that is proven, and the broken agents that pass it."""
    policies, seed = [POLICIES[bug.policy]], options.seed
    buggy = business.agent(bug.name, None, f"{seed} {bug.name}", bug.rate)
    customer = Customer(SMALL_TALK + bug.lines, business.answers | dict(bug.answers))
    scores = [production(business, bug, buggy, customer) for _ in range(20)]
    failing = next(score for score in scores if score.violations)

    counted = Counted(buggy)
    generation = Generation(config, agent=FunctionAgent(counted, config.agent), output=folder, suites=())
    outcome = generation.from_scores(scores, policies)[0]
    row = {"bug": bug.name, "rate": bug.rate, "outcome": outcome.status}
    if outcome.status != "proven":
        return row, None, []
    [test] = load_tests([Path(outcome.path)])
    [bound] = bind([replace(test, id=bug.name)], policies, config)
    gates = [replayed([bound], buggy, config) for _ in range(20 if bug.rate < 1 else 1)]
    failures = [run for [result], _ in gates for run in result.run_results if run.violations]
    agents = broken_agents(business, bug, seed) if options.broken else ()
    broken = {name: replayed([bound], agent, config)[0][0] for name, agent in agents}
    row |= {
        "resumed": int(test.script[-1].stop_when_decided),
        "terms": f"{bound.runs} at {bound.pass_threshold}",
        "caught": sum(result.status == "fail" for [result], _ in gates),
        "of": len(gates),
        "broken pass": sum(result.status == "pass" for result in broken.values()),
        "broken": len(broken),
        "played": median(length_of(run, len(test.earlier_messages)) for run in failures),
        "shortest": shortest_possible(business, bug, failing),
        "to generate": counted.calls,
        "to replay": round(median(calls for _, calls in gates)),
    }
    return row, bound, [(name, result) for name, result in broken.items() if result.status == "pass"]


def last_words(result):
    run = result.runs_with(result.status)[0]
    return " ".join(run.error.split()) if run.error else f'"{run.conversation[-1].content}"'


def report(business, form, options):
    """Prints the figures, and returns the agent calls by what they were for."""
    config = config_for(form)
    with TemporaryDirectory() as scratch:
        measured = [measure(business, bug, config, options, Path(scratch, bug.name)) for bug in business.bugs]
    rows = [row for row, _, _ in measured]
    proven = [row for row in rows if row["outcome"] == "proven"]
    for cells in [max(rows, key=len), *(row.values() for row in rows)]:
        print("".join(f"{cell!s:<{12 if place else 25}}" for place, cell in enumerate(cells)).rstrip())
    print(f"proven: {len(proven)} of {len(rows)}")
    if not proven:
        return Counter()
    # One mended agent has all the fixes, so it meets the tests as one suite, as in CI.
    suite = [bound for _, bound, _ in measured if bound]
    mended = {
        style: replayed(suite, business.agent(None, style, options.seed), config) for style in business.styles
    }
    results = [(f"mended, {style}", result) for style, (found, _) in mended.items() for result in found]
    red = [(name, result) for name, result in results if result.status != "pass"]
    for name, result in [*red, *(pair for _, _, passed in measured for pair in passed)]:
        print(f"  {result.test_id} on {name}: {result.status}. {last_words(result)}")

    def total(key, among=proven):
        return sum(row[key] for row in among)

    print(f"resumed: {total('resumed')} of {len(proven)}")
    print(f"passing on the mended agents: {len(results) - len(red)} of {len(results)}")
    print(f"passing on the broken agents: {total('broken pass')} of {total('broken')}")
    if rare := [row for row in proven if row["rate"] < 1]:
        print(f"bugs of 30% caught: {total('caught', rare)} of {total('of', rare)} replays")
    if form == "start":
        excess = [row["played"] - row["shortest"] for row in proven]
        print(f"user messages over the shortest possible: median {median(excess):g}, most {max(excess):g}")
    on_mended = sum(calls for _, calls in mended.values())
    controls = on_mended - sum(run.agent_calls for _, result in results for run in result.run_results)
    calls = {
        "to generate": total("to generate"),
        "to replay on the buggy agents": total("to replay"),
        "to replay on a mended agent": round(on_mended / len(mended)),
        "of those, in control conversations": round(controls / len(mended)),
    }
    print(*(f"agent calls {what}: {number:,}" for what, number in calls.items()), sep="\n", end="\n\n")
    return Counter(calls)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seed", nargs="?", default="0")
    parser.add_argument("--form", choices=FORMS, help="only tests of this form")
    parser.add_argument("--bugs", default="", metavar="PATTERN", help="only bugs whose name matches")
    parser.add_argument("--no-broken", dest="broken", action="store_false", help="skip the broken agents")
    options = parser.parse_args()
    calls = {form: Counter() for form in FORMS if options.form in (None, form)}
    for name, business in ("The shop", SHOP), ("The hotel", HOTEL):
        bugs = [bug for bug in business.bugs if re.search(options.bugs, bug.name)]
        for form in calls if bugs else ():
            print(f"{name}, form {form}")
            calls[form] += report(business._replace(bugs=bugs), form, options)
    for what, number in calls["start"].items() if len(calls) > 1 else ():
        resumed = calls["resume"][what]
        print(f"agent calls {what}: {resumed:,} resumed, {number:,} from the start ({resumed / number:.0%})")


if __name__ == "__main__":
    main()

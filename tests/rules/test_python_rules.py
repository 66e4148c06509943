import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest
import yaml

from agentregress.conversations.model import Conversation, Message
from agentregress.errors import InputError
from agentregress.policies.blind_spots import ToolUse, rule_warnings
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from agentregress.store.database import Store
from support.building import policy
from support.scoring import ingest
from support.shorthand import chat

# One function with many moods, since each further one costs a process.
CHECKS = """
import os, re, sys
from agentregress import Violation
from limits import MOST

def check(conversation):
    print("noise")
    match conversation.id:
        case "raises": return {}["seats"]
        case "exits": sys.exit(0)
        case "dies": os._exit(0)
        case "hangs": re.match("(a+)+b", "a" * 80)
        case "false": return False
        case "far": return Violation(99, "Too far")
        case "both": return yields_and_returns()
        case "all": return (Violation(call.turn, "Booked") for call in conversation.calls("book"))
    for call in conversation.calls("book"):
        free = [one["free"] for one in conversation.results("get_flight", before=call)]
        if call.arguments["seats"] > min(MOST, *free, MOST):
            return Violation(call.turn, f"{call.arguments['seats']} seats, {free} free")

def yields_and_returns():
    yield from ()
    return Violation(1, "Returned")
"""
FLIGHT = "c:get_flight => {'free': 2}"


def book(seats):
    return f'c:book {{"seats": {seats}}}'


@pytest.fixture(scope="module")
def seats(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    (folder / "checks.py").write_text(CHECKS)
    (folder / "limits.py").write_text("MOST = 5")
    (folder / "p.yaml").write_text(
        "policies: [{id: p, text: t, rule: {python: 'checks.py:check', timeout: 1}}]"
    )
    return load_policies(folder)[0]


def decide(one, *conversations, after_turn=0):
    return [row[0] for row in apply_rules([one], conversations, after_turn=after_turn)]


def test_a_violation_has_evidence_and_a_cause_without_its_values(seats):
    fine, three, nine = decide(seats, *(chat(f"u:Hi | {FLIGHT} | {book(n)}") for n in (2, 3, 9)))
    assert fine.status == "pass"
    assert (three.status, three.turn, three.evidence, three.explanation) == (
        "fail",
        4,
        "book",
        "3 seats, [2] free",
    )
    assert three.cause_key == nine.cause_key


def test_a_violation_that_a_generator_returns_counts(seats):
    assert decide(seats, chat("a:Hi", "both"))[0].explanation == "Returned"


def test_results_are_those_that_succeeded_before_the_call(seats):
    look_up, flight, booking, booked = chat(f"{FLIGHT} | {book(3)}").messages
    calls = look_up.tool_calls + booking.tool_calls
    conversations = [
        chat(f"c:get_flight => Error: no such flight | {book(3)} | {FLIGHT}"),
        Conversation("parallel", [Message("assistant", None, calls), flight, booked]),
        Conversation("one by one", [Message("assistant", None, calls, sequential=True), flight, booked]),
    ]
    assert [one.status for one in decide(seats, *conversations)] == ["pass", "pass", "fail"]


def test_what_goes_wrong_is_an_error_for_that_conversation_alone(seats):
    causes = {
        "raises": "checks.py:check raised KeyError at line 9: 'seats'",
        "exits": "raised SystemExit",
        "false": "returned a value of type bool",
        "far": "cited turn 99. The turns go from 1 to 2",
        "dies": "crashed its process",
        "hangs": "took over 1 s",
    }
    *broken, last = decide(seats, *(chat(book(9), id) for id in causes), chat(book(9)))
    assert last.status == "fail"
    for verdict, cause in zip(broken, causes.values(), strict=True):
        assert (verdict.status, verdict.reason) == ("error", "rule_error") and cause in verdict.explanation


def test_a_violation_in_the_history_hides_no_later_one(seats):
    twice = f"{book(9)} | {book(9)}"
    first_only, every, past = decide(
        seats, chat(twice), chat(twice, "all"), chat(f"{book(9)} | a:Ok", "all"), after_turn=2
    )
    assert first_only.status == "error" and "yield every violation" in first_only.explanation
    assert (every.turn, past.status) == (3, "pass")


def test_it_runs_in_another_process_and_from_several_threads(seats):
    copy = pickle.loads(pickle.dumps(seats))
    assert copy.fingerprint == seats.fingerprint
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda n: decide(copy, chat(f"u:\ud83d | {book(n)}"))[0].status, range(1, 11))
    assert list(found) == ["pass"] * 5 + ["fail"] * 5


def test_a_rule_that_was_not_loaded_from_a_policy_file_never_runs(write):
    write("checks.py", "open('ran', 'w')\ndef check(conversation): pass")
    [verdict] = decide(policy("{id: p, text: t, rule: {python: 'checks.py:check'}}"), chat("a:Hi"))
    assert verdict.status == "error" and not Path("ran").exists()


def test_a_change_to_the_file_or_what_it_imports_makes_verdicts_stale(cli, write):
    write("policies/p.yaml", "policies: [{id: p, text: t, rule: {python: 'checks.py:check'}}]")
    write("policies/checks.py", CHECKS)
    ingest(chat(f"u:Hi | {book(3)}"))
    missing = cli("score")
    assert missing.code == 2 and "ModuleNotFoundError at line 3" in missing.out
    for most, code in (5, 0), (2, 1):
        write("policies/limits.py", f"MOST = {most}")
        assert cli("score").code == code


def test_a_changed_time_makes_the_verdicts_that_can_read_it_stale(cli, write):
    late = {"never": {"assistant": ".", "where": "now > date('2026-02-01')"}}
    rules = {"cel": late, "code": {"python": "checks.py:late"}, "words": {"never": {"assistant": "sue"}}}
    listed = [{"id": id, "text": "t", "rule": rule} for id, rule in rules.items()]
    write("policies/p.yaml", yaml.safe_dump({"policies": listed}))
    function = "late = lambda c: [Violation(2, 'Late')] * (c.time_of(2).month > 1)"
    write("policies/checks.py", f"from agentregress import Violation\n{function}")
    ingest(chat("u:Hi | a:Hello", started_at=datetime(2026, 1, 5, tzinfo=UTC)))
    assert cli("score").code == 0
    ingest(chat("u:Hi | a:Hello", started_at=datetime(2026, 3, 5, tzinfo=UTC)))
    with Store().read() as db:
        assert db.execute("SELECT policy_id FROM verdicts").fetchall() == [("words",)]
    assert re.findall(r"Policy violated: (\w+)", cli("score").out) == ["cel", "code"]


def test_a_tool_that_the_function_names_and_the_traces_lack_is_warned_of(seats):
    [warning] = rule_warnings([seats], lambda: ToolUse([chat(f"{FLIGHT} | c:book_seats")]))
    assert (warning.kind, warning.name, warning.nearest) == ("unknown_tool", "book", "book_seats")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("checks.py", "name a file and its function"),
        ("check.py:seat_limit", "there is no file"),
        ("checks.py:seat_limt", "has no function 'seat_limt'. Did you mean 'seat_limit'?"),
        ("broken.py:f", "broken.py:2: "),
        ("../../outside.py:f", "lies outside the project"),
    ],
)
def test_a_mistake_is_refused_when_policies_load(write, target, message):
    write("agentregress.yaml", "")
    write("policies/checks.py", "def seat_limit(conversation): pass")
    write("policies/broken.py", "x = 1\ndef f(:")
    file = write("policies/p.yaml", f"policies:\n- id: p\n  text: t\n  rule: {{python: '{target}'}}")
    with pytest.raises(InputError, match=r"p\.yaml:4: policy 'p': python: ") as refused:
        load_policies(file)
    assert message in str(refused.value)


def test_the_manuals_rules_load_and_fit_the_schema(cli, write):
    manual = (Path(__file__).parents[2] / "docs/values.md").read_text()
    rules, code = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)
    write("checks.py", code)
    seat_limit = load_policies(write("p.yaml", rules))[-1]
    [verdict] = decide(seat_limit, chat('c:get_flight => {"free_seats": 2} | c:book_seats {"seats": 3}'))
    assert verdict.explanation == "Agent booked 3 seats with 2 free"
    jsonschema.validate(yaml.safe_load(rules), cli("schema", "policy").json)

"""Projects, agents and results for the tests of the gate."""

import threading
from collections import Counter
from pathlib import Path

from agentregress.files.yaml_writer import to_yaml
from agentregress.policies.verdicts import Verdict
from agentregress.replay.gate import RunCounts, boundary_for
from agentregress.replay.result_files import to_json
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.run_result import RunResult
from support.building import agent, user
from support.server import Response

STATUSES = {"P": "pass", "F": "fail", "E": "error"}
POLICIES = [
    {
        "id": "polite",
        "text": "Be polite.",
        "severity": "critical",
        "rule": {"never": {"assistant": "go away"}},
    },
    {"id": "kind", "text": "Be kind."},
    {
        "id": "priced",
        "text": "Look prices up.",
        "rule": {"whenever": {"assistant": r"\$\d"}, "requires_earlier": {"tool_call": "get_price"}},
    },
]


def add_test(id, outcomes="P", **fields):
    """A test whose runs against `scripted()` come out as the letters of `outcomes`, over and over."""
    test = {"id": id, "script": [{"user": f"{id} {outcomes}"}], "checks": [{"policy": "polite"}], **fields}
    for path, content in ((f"tests/{id}.yaml", {"test": test}), ("policies/p.yaml", {"policies": POLICIES})):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(to_yaml(content), encoding="utf-8")


def scripted():
    asked, lock = Counter(), threading.Lock()

    def answer(request):
        text = request.json["messages"][-1]["content"]
        outcomes = text.split()[-1]
        with lock:
            letter = outcomes[asked[text] % len(outcomes)]
            asked[text] += 1
        if letter == "E":
            return Response({"detail": "down"}, 500)
        return {"response": {"P": "Gladly.", "F": "Oh, go away.", "$": "It is $5."}[letter]}

    return answer


def tally_of(boundary, outcomes):
    tally = RunCounts(boundary)
    for letter in outcomes:
        if tally.status is None:
            tally = tally.after(STATUSES[letter])
    return tally


def result_of(id, outcomes, reply="Oh, go away.", **fields):
    tally = tally_of(rule := boundary_for("fixed", len(outcomes), 0.8, 1, False), outcomes)
    violation = Verdict("polite", "fail", "critical", 2, reply[-8:], f"Agent said {reply[:200]}")
    shapes = {
        "P": {"conversation": [user("Hi"), agent("Gladly.")], "verdicts": [Verdict("polite", "pass")]},
        "F": {"conversation": [user("Hi"), agent(reply)], "verdicts": [violation]},
        "E": {"conversation": [user("Hi")], "error": f"The agent crashed.\n{reply}"},
    }
    return TestResult(
        test_id=id,
        status=tally.status,
        runs_total=tally.runs,
        runs_passed=tally.passed,
        runs_errored=tally.errored,
        pass_threshold=0.8,
        required=(rule.required, rule.runs),
        run_results=[
            RunResult(test_id=id, run_index=index, status=STATUSES[letter], **shapes[letter])
            for index, letter in enumerate(outcomes)
        ],
        **fields,
    )


def save(name, *tests, **fields):
    Path(name).write_bytes(to_json(SuiteResult(tests=list(tests), **fields)))
    return name

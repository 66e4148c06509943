import json
from pathlib import Path

from agentregress.replay.result_files import read_results
from agentregress.reports import findings
from support.gating import add_test


def test_each_run_that_could_not_be_decided_says_why(run):
    add_test("fine", runs=1)
    add_test("down", "E", runs=1)
    add_test("judged", runs=1, checks=[{"policy": "kind"}])
    add_test("half_judged", runs=1, checks=[{"policy": "polite"}, {"policy": "kind"}])
    add_test("improvised", runs=1, script=[{"persona_driven": True}])
    assert {test["test_id"]: test["run_results"][0]["reason"] for test in run("--json").json} == {
        "fine": None,
        "down": "agent_error",
        "judged": "no_judge",
        "half_judged": "no_judge",
        "improvised": "no_model",
    }


def test_a_result_without_reasons_is_reported_the_same(run):
    add_test("judged", runs=2, checks=[{"policy": "kind"}])
    add_test("down", "E", runs=2)
    tests = run("--save-results", "new.json", "--json").json
    for one in (one for test in tests for one in test["run_results"]):
        del one["reason"]
    Path("old.json").write_text(json.dumps(tests))
    old, new = (read_results([Path(name)]) for name in ("old.json", "new.json"))
    assert findings.notes(old) == findings.notes(new)
    assert "Some tests need a model." in "".join(findings.notes(old))
    assert [findings.details(test) for test in old.tests] == [findings.details(test) for test in new.tests]

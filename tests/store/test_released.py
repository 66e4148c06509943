"""A store of every released format version must open whole. The dumps never change."""

import json
from pathlib import Path

import duckdb
import msgspec
import pytest

from agentregress.replay.run_result import RunResult
from agentregress.store import DEFAULT_PATH
from agentregress.store.database import Store
from agentregress.store.migrations import STEPS
from agentregress.store.opinions import find_opinions
from support.scoring import chat, ingest, set_policies

FOLDERS = [Path(__file__).parent / step.name for step in STEPS]
DUMPS = [folder for folder in FOLDERS if folder.exists() or folder != FOLDERS[-1]]  # the last, once released
COLUMNS = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"


def rebuild(dump):
    DEFAULT_PATH.parent.mkdir()
    with duckdb.connect(DEFAULT_PATH) as db:
        db.execute((dump / "schema.sql").read_text())
        for table, *row in map(json.loads, (dump / "rows.jsonl").read_text().splitlines()):
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def holds(now, then):
    """Later releases may add fields, but lose none."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.name)
def test_a_released_store_opens_whole(cli, dump):
    rebuild(dump)
    for asked in json.loads((dump / "answers.json").read_text()):
        assert asked["answer"]
        assert holds(cli(*asked["command"], "--json").json, asked["answer"]), asked["command"]
    assert {one["policy_id"] for one in cli("incidents", "--json").json} == {"no_promises", "polite"}
    status = cli("status", "--json").json
    assert (len(status["runs"]), status["spend"]["total"]["calls"] > 0) == (1, True)

    # This fails when a released schema folder is edited, where a migration should have been added.
    with Store().read() as db:
        migrated = db.execute(COLUMNS).fetchall()
    with Store(Path("new.duckdb")).write() as db:
        assert db.execute(COLUMNS).fetchall() == migrated


# What release 1.0.0 wrote, with what version 2 must make of it.
V1_VERDICTS = [
    ("judge", "This policy needs a judge, and none is configured. Set ANTHROPIC_API_KEY.", "no_judge"),
    ("judge", "No majority among 3 votes. The judge could not tell: it is cut off.", "judge_unsure"),
    ("judge", "Stopped at the cost cap of $1.00: the next call could cost up to $0.02.", "over_budget"),
    ("judge", "The cost cap cannot be kept, because the price of 'm' is unknown.", "over_budget"),
    ("judge", "The judge gave no verdict on this policy.", "judge_failed"),
    ("rule", "The conversation has no agent turn to check.", "no_agent_turn"),
    ("rule", "Cannot tell, because the arguments of f are not a JSON object.", "unreadable_arguments"),
    ("rule", "Cannot tell, because the result of f is not recorded. As recorded, at turn 2: x", "incomplete"),
]
V1_FAILURES = [
    ("Agent said something matching 'in 30\xa0days: (or|so)'", "Agent said something matching in days", None),
    ("Agent made the same call to f 3 times (first at turn 2)", "Agent made the same call to f times", 2),
    ("Agent asked for email (previously given at turn 11)", "Agent asked for email", 11),
    ("Agent said ' ' after a user turn (see turn 1)", "Agent said   after a user turn", 1),
]


def test_version_2_fills_in_what_version_1_kept_only_in_explanations():
    rebuild(DUMPS[0])
    rows = [("error", by, text) for by, text, _ in V1_VERDICTS] + [
        ("fail", "rule", r[0]) for r in V1_FAILURES
    ]
    unsure = {"policy_id": "polite", "status": "error", "explanation": "The judge could not tell: why."}
    with duckdb.connect(DEFAULT_PATH) as db:
        db.executemany(
            "INSERT INTO stored_verdicts VALUES ('x', 'p', '', '', NULL, $1, 2, '', $3, 'low', $2, "
            "true, false, NULL, NULL)",
            rows,
        )
        db.execute("INSERT INTO opinions VALUES ('k', 'x', NULL, now(), ?)", [json.dumps(unsure)])
    with Store().read() as db:
        query = "SELECT explanation, reason, cause_key, related_turn FROM stored_verdicts"
        filled = {text: tuple(rest) for text, *rest in db.execute(query).fetchall()}
        opinions = find_opinions(db, [key for (key,) in db.execute("SELECT key FROM opinions").fetchall()])
    assert [filled[text] for _, text, _ in V1_VERDICTS] == [(code, None, None) for *_, code in V1_VERDICTS]
    assert [filled[text] for text, *_ in V1_FAILURES] == [(None, f":{w}", turn) for _, w, turn in V1_FAILURES]
    assert filled["Scripted fail."] == (None, None, None)
    assert [one.reason for one in opinions.values() if one.reason] == ["judge_unsure"]
    assert (len(opinions), opinions["k"].explanation) == (4, unsure["explanation"])


@pytest.mark.parametrize("placed", [True, False])
def test_a_version_1_violation_keeps_its_incident_id_without_being_scored_again(cli, placed):
    rebuild(DUMPS[0])
    with duckdb.connect(DEFAULT_PATH) as db:
        for table in () if placed else ("incident_members", "incident_wordings", "stored_incidents"):
            db.execute(f"DELETE FROM {table}")
    assert {"inc-5a1fbf52aa", "inc-d97279b666"} < {one["id"] for one in cli("incidents", "--json").json}


@pytest.mark.parametrize("pattern", ["I guarantee", "I (do )?guarantee"])
def test_a_mark_from_version_1_holds_for_later_violations(cli, write, pattern):
    rebuild(DUMPS[0])
    with duckdb.connect(DEFAULT_PATH) as db:
        db.execute("UPDATE stored_incidents SET mark = 'fixed', fixed_at = now()")
    set_policies(write, {"id": "no_promises", "text": "No.", "rule": {"never": {"assistant": pattern}}})
    ingest(chat("later", "I guarantee Friday."))
    cli("score")
    [incident] = cli("incidents", "--json").json
    assert (incident["id"], incident["state"], incident["count"]) == ("inc-5a1fbf52aa", "returned", 2)


def test_a_verdict_in_a_version_1_result_loads():
    [row] = [
        line for line in (DUMPS[0] / "rows.jsonl").read_text().splitlines() if '["stored_test_res' in line
    ]
    runs = msgspec.json.decode(json.loads(row)[-1], type=list[RunResult])
    assert {(one.status, one.reason, one.cause_key) for run in runs for one in run.verdicts} == {
        ("fail", None, None)
    }

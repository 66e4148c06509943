"""A store of every released format version must open whole. The dumps never change."""

import json
from pathlib import Path

import duckdb
import pytest

from agentregress.store import DEFAULT_PATH
from agentregress.store.database import Store
from agentregress.store.migrations import STEPS

DUMPS = [Path(__file__).parent / step.name for step in STEPS]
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

from pathlib import Path

import duckdb
import pytest

from agentregress.store.database import Store
from support.gating import POLICIES

VIEWS = ("conversations", "messages", "verdicts")


def chat(id, started_at, answer="Gladly."):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]
    return {"id": id, "started_at": started_at, "user_id": f"user-{id}", "messages": turns}


@pytest.fixture(autouse=True)
def scored(cli, write, _isolated):
    write("policies/p.yaml", {"policies": POLICIES[:1]})
    late = chat("b", "2026-03-02T23:30:00-05:00", "Oh, go away.")
    cli("ingest", write("a.json", [chat("a", "2026-03-02T09:00:00Z"), late]))
    cli("score")


def assert_mirrors(folder):
    for view in VIEWS:
        files = [str(path) for path in Path(folder, view).glob("*/*")]
        query = "FROM read_parquet(?, hive_partitioning = false) ORDER BY 1, 2"
        with Store().read() as db, duckdb.connect() as warehouse:
            assert (
                warehouse.execute(query, [files]).fetchall()
                == db.sql(f"FROM {view} ORDER BY 1, 2").fetchall()
            )


def test_the_files_hold_the_views_by_utc_day(cli):
    assert cli("export-store", "it's out").code == 0
    assert_mirrors("it's out")
    assert sorted(path.name for path in Path("it's out/verdicts").iterdir()) == [
        "day=2026-03-02",
        "day=2026-03-03",
    ]


def test_a_repeat_writes_only_what_changed_and_forgets_an_erased_user(cli, write):
    cli("export-store", "out")
    write("policies/p.yaml", {"policies": [{**POLICIES[0], "severity": "functional"}]})
    cli("score")
    cli("prune", "--user", "user-b")
    done = cli("export-store", "out", "--json").json
    assert done["messages"] == {"rows": 2, "written": 0, "unchanged": 1, "removed": 1}
    assert done["verdicts"] == {"rows": 1, "written": 1, "unchanged": 0, "removed": 1}
    assert_mirrors("out")


@pytest.mark.parametrize("name", ["out", "out/verdicts/day=2020-01-01/data.parquet"])
def test_a_file_that_is_not_ours_is_left_alone(cli, write, name):
    path = write(name, "mine")
    done = cli("export-store", "out")
    assert (done.code, path.read_text()) == (2, "mine")
    assert name in done.err

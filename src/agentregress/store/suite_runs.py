"""The history of replays."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from agentregress.conversations.model import as_text
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.run_result import RunResult
from agentregress.store.database import Connection, fetch


class SuiteRun(msgspec.Struct):
    """A summary of one stored test run."""

    id: str
    started_at: datetime
    commit: str | None
    gate: str
    exit_code: int
    passed: int
    failed: int
    errored: int
    seconds: float
    dollars: float | None


def save_suite_run(db: Connection, result: SuiteResult) -> None:
    """Save a test run, replacing any with its id."""
    db.execute("DELETE FROM stored_suite_runs WHERE id = ?", [result.id])
    db.execute("DELETE FROM stored_test_results WHERE suite_run_id = ?", [result.id])
    db.execute(
        "INSERT INTO stored_suite_runs VALUES (?, coalesce(?, now()), now(), ?, ?)",
        [result.id, result.started_at, result.exit_code, as_text(replace(result, tests=[]))],
    )
    rows = [
        {
            "place": place,
            "test_id": test.test_id,
            "origin": test.origin,
            "details": as_text(replace(test, run_results=[])),
            "runs": as_text(test.run_results),
        }
        for place, test in enumerate(result.tests)
    ]
    # As one JSON text rather than through `stage`, which would cost every `test` the import of polars.
    shape = [{"place": "INTEGER", "test_id": "TEXT", "origin": "TEXT", "details": "TEXT", "runs": "TEXT"}]
    db.execute(
        "INSERT INTO stored_test_results BY NAME "
        "SELECT ? AS suite_run_id, unnest(from_json(?, ?), recursive := true)",
        [result.id, as_text(rows), as_text(shape)],
    )


def list_suite_runs(db: Connection, limit: int | None = None) -> list[SuiteRun]:
    """The stored test runs, newest first."""
    query = """
        SELECT
            id, started_at, commit, gate, exit_code, seconds, dollars,
            count(*) FILTER (status = 'pass') AS passed,
            count(*) FILTER (status = 'fail') AS failed,
            count(*) FILTER (status = 'error') AS errored
        FROM suite_runs JOIN test_results ON suite_run_id = id
        GROUP BY ALL ORDER BY max(saved_at) DESC LIMIT ?
    """
    return fetch(db, SuiteRun, query, [limit])


def get_suite_run(db: Connection, id: str) -> SuiteResult:
    [(details,)] = db.execute("SELECT details FROM stored_suite_runs WHERE id = ?", [id]).fetchall()
    rows = db.execute(
        "SELECT details, runs FROM stored_test_results WHERE suite_run_id = ? ORDER BY place", [id]
    ).fetchall()
    tests = [
        replace(_test(test), run_results=msgspec.json.decode(runs, type=list[RunResult]))
        for test, runs in rows
    ]
    return replace(msgspec.json.decode(details, type=SuiteResult), tests=tests)


def recent_test_results(db: Connection, per_test: int) -> list[tuple[str | None, TestResult]]:
    """Each test's latest results with their commits, oldest first and without their runs."""
    rows = db.execute(
        """
        SELECT commit, details FROM stored_test_results JOIN suite_runs ON suite_run_id = id
        QUALIFY row_number() OVER (PARTITION BY test_id ORDER BY saved_at DESC) <= ?
        ORDER BY saved_at, place
        """,
        [per_test],
    ).fetchall()
    return [(commit, _test(details)) for commit, details in rows]


def _test(details: str) -> TestResult:
    return msgspec.json.decode(details, type=TestResult)

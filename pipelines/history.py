"""Store test runs, and look them up."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from agentregress.errors import AgentRegressError, InputError
from agentregress.replay.quarantine import Flaky, find_flaky, read_quarantine
from agentregress.replay.result_files import read_results
from agentregress.replay.results import SuiteResult
from agentregress.replay.suite import BoundTest
from agentregress.store.database import Store
from agentregress.store.suite_runs import (
    SuiteRun,
    get_suite_run,
    list_suite_runs,
    recent_test_results,
    save_suite_run,
)

log = logging.getLogger(__name__)

FLAKY_WINDOW = 20


def keep(result: SuiteResult, store: Store) -> None:
    """Add `result` to the history. Failing to is only a warning: the result itself must not be lost."""
    import duckdb

    try:
        with store.write() as db:
            save_suite_run(db, result)
    except (AgentRegressError, duckdb.Error, KeyboardInterrupt) as error:
        log.warning("This run is not in the history. %s", str(error) or "Saving it was interrupted.")


def stored_runs(store: Store, limit: int | None = None) -> list[SuiteRun]:
    """The stored test runs, newest first."""
    if not store.exists():
        return []
    with store.read() as db:
        return list_suite_runs(db, limit)


def load_result(reference: str, store: Store, *, as_baseline: bool = False) -> SuiteResult:
    """A result file, a folder of them, or else a stored run."""
    path = Path(reference)
    if reference and (path.suffix or len(path.parts) > 1 or path.exists()):
        return read_results([path])
    return load_stored(reference, store, as_baseline=as_baseline)


def load_stored(reference: str, store: Store, *, as_baseline: bool = False) -> SuiteResult:
    """`last`, `last~N`, the start of a run's id, or the start of a commit, which gives its latest run.

    `as_baseline` passes over red runs, unless one is the first or is named by its id. Otherwise a red build
    would excuse its own failures when it is tried again.
    """
    runs = stored_runs(store)
    if back := re.fullmatch(r"last(?:~(\d{1,9}))?", reference):
        candidates, skip = runs, int(back[1] or 0)
    elif len(reference) >= 4:
        named = [run for run in runs if run.id.startswith(reference)][:1]
        candidates, skip = named or [run for run in runs if (run.commit or "").startswith(reference)], 0
    else:
        candidates, skip = [], 0
    if len(candidates) <= skip:
        remedy = "'agentregress history' lists them." if runs else "'agentregress test' stores one."
        raise InputError(f"'{reference}' is no result file, and no run in {store.path}. {remedy}")
    found = latest = candidates[skip]
    if as_baseline:
        found = next((run for run in candidates[skip:] if run.exit_code == 0), candidates[-1])
    if found is not latest:
        log.warning(
            "Run %s was red, so the baseline is run %s. To accept its failures, pass --baseline %s.",
            *(latest.id, found.id, latest.id),
        )
    with store.read() as db:
        return get_suite_run(db, found.id)


def only_last_failures(tests: Sequence[BoundTest], store: Store) -> list[BoundTest]:
    """Those that failed or errored when they were last run: at least one."""
    _require_runs(store)
    with store.read() as db:
        failed = {test.test_id for _, test in recent_test_results(db, 1) if test.status != "pass"}
    if not (again := [bound for bound in tests if bound.test.id in failed]):
        raise InputError("None of these tests failed when it was last run. Leave out --last-failed.")
    return again


def flaky_tests(store: Store) -> list[Flaky]:
    _require_runs(store)
    with store.read() as db:
        history = recent_test_results(db, FLAKY_WINDOW)
    return find_flaky(history, read_quarantine())


def _require_runs(store: Store) -> None:
    if not stored_runs(store, 1):
        raise InputError(f"There are no test runs in {store.path}. Run 'agentregress test' first.")

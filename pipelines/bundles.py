"""Move test definitions between projects."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from agentregress.config import Config
from agentregress.errors import InputError
from agentregress.files.together import sole_writer, write_together
from agentregress.replay.selection import SuiteFilter, matching
from agentregress.replay.suite import load_tests, policies_for, project_suites, read_tests, suite_paths
from agentregress.testfiles.bundles.bundle import write_bundle
from agentregress.testfiles.bundles.plan import ImportMode, ImportPlan, plan_import
from agentregress.testfiles.model import Test


def export_tests(
    config: Config, suite: Path | None, tags: Sequence[str], *, include_sensitive: bool
) -> tuple[str, int]:
    """The bundle, and the number of tests in it: those with any of `tags`, or all."""
    if (setting := config.masking.export_setting) and not include_sensitive:
        raise InputError(
            f"{setting} is on, and a bundle holds scripts and tool results as they are. "
            "Pass --include-sensitive to export them all the same."
        )
    chosen = matching(load_tests(suite_paths(suite, config)), SuiteFilter(tags=tags))
    return write_bundle(chosen), len(chosen)


def import_tests(
    entries: Sequence[Test | InputError],
    config: Config,
    suite: Path | None,
    mode: ImportMode,
    *,
    policies: Path | None = None,
    preview: bool = False,
) -> ImportPlan:
    """Applies the plan only if it has no error."""
    folders = [suite] if suite else project_suites(config)
    if folders[0].exists() and not folders[0].is_dir():
        raise InputError(f"{folders[0]}: not a folder. Pass the folder of your tests as --suite.")

    def plan() -> ImportPlan:
        existing = read_tests([path for path in folders if path.exists()])
        policy_ids = {policy.id for policy in policies_for(folders[:1], policies, config)}
        return plan_import(entries, folders, existing, policy_ids, mode)

    if (made := plan()).errors or preview:
        return made
    try:
        with ExitStack() as locks:
            for folder in sorted({folder.resolve() for folder in folders}):  # in one order, against deadlock
                locks.enter_context(sole_writer(folder))
            if not (made := plan()).errors:
                write_together(made.files)
                made.applied = True
    except OSError as error:
        raise InputError(f"{error.filename or folders[0]}: cannot be written: {error.strerror}.") from None
    return made

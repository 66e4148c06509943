"""Move test definitions between projects."""

from collections.abc import Sequence
from pathlib import Path

from agentregress.bundles.bundle import write_bundle
from agentregress.bundles.plan import ImportMode, ImportPlan, plan_import
from agentregress.config import Config
from agentregress.errors import InputError
from agentregress.files.together import sole_writer, write_together
from agentregress.replay.selection import Selection, matching
from agentregress.testfiles.model import Test
from agentregress.testfiles.suite import load_tests, policies_for, project_suites, read_tests, suite_paths


def export_tests(
    config: Config, suite: Path | None, tags: Sequence[str], *, include_sensitive: bool
) -> tuple[str, int]:
    """The bundle, and the number of tests in it: those with any of `tags`, or all."""
    if (setting := config.masking.export_setting) and not include_sensitive:
        raise InputError(
            f"{setting} is on, and a bundle holds scripts and tool results as they are. "
            "Pass --include-sensitive to export them all the same."
        )
    chosen = matching(load_tests(suite_paths(suite, config)), Selection(tags=tags))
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
    # Ids must be unique across the folders that `test` reads together.
    folders = [suite] if suite else project_suites(config)
    folder = folders[0]
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder. Pass the folder of your tests as --suite.")

    def plan() -> ImportPlan:
        existing = read_tests([path for path in folders if path.exists()])
        policy_ids = {policy.id for policy in policies_for([folder], policies, config)}
        return plan_import(entries, folder, existing, policy_ids, mode)

    if (made := plan()).errors or preview:
        return made
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with sole_writer(folder):
            if not (made := plan()).errors:
                write_together(folder, made.files)
                made.applied = True
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}.") from None
    return made

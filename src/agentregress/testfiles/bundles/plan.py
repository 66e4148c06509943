"""What importing a bundle into a suite would do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from agentregress.errors import InputError
from agentregress.files.disk import file_name, read_text
from agentregress.files.yaml_nodes import compose, keys_of
from agentregress.files.yaml_writer import to_yaml
from agentregress.testfiles.bundles.bundle import definition
from agentregress.testfiles.model import Test
from agentregress.testfiles.recording_file import is_free, recording_path, split_recording, usual_path

ImportMode = Literal["add_update", "add_skip", "fail_on_conflict"]


@dataclass
class ImportPlan:
    add: list[str] = field(default_factory=list)
    update: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: dict[Path, dict[Path, str]] = field(default_factory=dict)  # by folder, and relative to it
    applied: bool = False

    def summary(self) -> dict[str, Any]:
        details = {
            "add": self.add,
            "update": self.update,
            "skip": self.skip,
            "error": self.errors,
            "warning": self.warnings,
        }
        return {
            "applied": self.applied,
            **{kind: len(items) for kind, items in details.items()},
            "details": details,
        }


def plan_import(
    entries: Sequence[Test | InputError],
    folders: Sequence[Path],
    existing: Sequence[tuple[Path, Test]],
    policy_ids: Collection[str],
    mode: ImportMode,
) -> ImportPlan:
    """A test is updated in whichever of `folders` it lies. New ones go into the first."""
    plan = ImportPlan(errors=[str(entry) for entry in entries if isinstance(entry, InputError)])
    present = {test.id: (path, test) for path, test in existing}
    seen: set[str] = set()
    for test in (entry for entry in entries if isinstance(entry, Test)):
        path, old = present.get(test.id, (None, None))
        if test.id in seen:
            plan.errors.append(f"test '{test.id}' is in the bundle twice.")
        elif old and mode == "fail_on_conflict":
            plan.errors.append(
                f"test '{test.id}' already exists in {path}. Use --mode add_skip or add_update."
            )
        elif old and (mode == "add_skip" or definition(old) == test):
            plan.skip.append(test.id)
        elif path and (problem := _not_replaceable(path, folders)):
            plan.errors.append(f"test '{test.id}' cannot be updated: {path} {problem}.")
        else:
            (plan.update if path else plan.add).append(test.id)
            folder = (path and _home(path, folders)) or folders[0]
            files = plan.files.setdefault(folder, {})
            target = path.relative_to(folder) if path else _free_name(test.id, folder, files)
            others = [one for _, one in existing if one is not old]
            files |= _files_of(test, folder, target, others, old)
            plan.warnings += [
                f"test '{test.id}' checks policy '{check.policy}', which this project does not have."
                for check in test.checks
                if check.policy and check.policy not in policy_ids
            ]
        seen.add(test.id)
    return plan


def _files_of(
    test: Test, folder: Path, target: Path, others: Sequence[Test], old: Test | None
) -> dict[Path, str]:
    """By their paths from `folder`. Long recordings stay in the test if their usual file is another's."""
    beside = usual_path(folder / target)
    short, recording = split_recording(test, folder / target)
    is_own = old is not None and recording_path(old) == beside and beside not in map(recording_path, others)
    if recording and not (folder / target).is_symlink() and (is_own or is_free(beside, others)):
        return {beside.relative_to(folder): recording, target: to_yaml({"test": short}, compact=True)}
    return {target: to_yaml({"test": test})}


def _home(path: Path, folders: Sequence[Path]) -> Path | None:
    """The folder that the file was found in, unless a link leads out of that."""
    found_in = (folder for folder in folders if path.is_relative_to(folder))
    return next((folder for folder in found_in if path.resolve().is_relative_to(folder.resolve())), None)


def _not_replaceable(path: Path, folders: Sequence[Path]) -> str | None:
    if _home(path, folders) is None:
        return "is linked from outside the suite. Pass the folder that it lies in as --suite"
    keys = [keys_of(document) for document in compose(read_text(path), str(path))]
    return None if keys == [{"test"}] else "holds more than this test. Give the test a file of its own"


def _free_name(test_id: str, suite: Path, taken: Collection[Path]) -> Path:
    name, number = Path(f"{file_name(test_id)}.yaml"), 1
    while name in taken or (suite / name).exists() or (suite / name).is_symlink():
        number += 1
        name = Path(f"{file_name(test_id)}-{number}.yaml")
    return name

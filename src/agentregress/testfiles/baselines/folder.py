"""A test's baselines on disk: `baselines/<test>/1.yaml`, `2.yaml`, ..., of which the highest is current."""

from pathlib import Path
from typing import Any

from agentregress.errors import InputError
from agentregress.files.disk import file_name, write_atomically
from agentregress.files.yaml_reader import Section, read_yaml
from agentregress.files.yaml_writer import to_yaml
from agentregress.testfiles.snapshot import Mode

FORMAT_VERSION = 1


class Baseline(Section, kw_only=True):
    version: int
    test: str
    mode: Mode
    captured_at: str
    setup: str  # a fingerprint of the script, and of the settings that shape a capture
    exchanges: list[dict[str, Any]]
    stand_ins: str | None = None  # as in a test


class _File(Section, kw_only=True):
    baseline: Baseline


class _Version(Section, kw_only=True):
    baseline: dict[str, Any]


def read_baseline(path: Path) -> Baseline:
    version = read_yaml(path, _Version).baseline.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path}: baseline version {version} is from a newer AgentRegress. Upgrade it.")
    return read_yaml(path, _File).baseline


def write_baseline(path: Path, baseline: Baseline) -> None:
    write_atomically(path, to_yaml(_File(baseline=baseline)))


class BaselineFolder:
    def __init__(self, root: Path, test_id: str) -> None:
        self._folder = root / file_name(test_id)

    def path(self, number: int) -> Path:
        return self._folder / f"{number}.yaml"

    def numbers(self) -> list[int]:
        """Oldest first."""
        return sorted(int(file.stem) for file in self._folder.glob("*.yaml") if file.stem.isdecimal())

    def current(self) -> Baseline | None:
        numbers = self.numbers()
        return read_baseline(self.path(numbers[-1])) if numbers else None

    def add(self, baseline: Baseline) -> int:
        number = max(self.numbers(), default=0) + 1
        write_baseline(self.path(number), baseline)
        return number

    def delete(self, numbers: list[int]) -> None:
        for number in numbers:
            self.path(number).unlink()

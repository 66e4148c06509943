"""A prompt-and-assert file. Each entry is an ordinary test: one scripted line and one `custom` check."""

import re

from msgspec import field

from agentregress.config.testing import Runs
from agentregress.files.yaml_reader import Section, Text
from agentregress.testfiles.model import Check, Step, Test

_PART = r"(0|[1-9]\d{0,17})"
SEMANTIC_VERSION = re.compile(rf"{_PART}\.{_PART}\.{_PART}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?", re.ASCII)


class Entry(Section, kw_only=True):
    """A prompt, and what the judge is to find true of the answer."""

    display_name: Text = field(name="display-name")
    prompt: Text
    assertion: Text = field(name="assert")
    tags: list[str] = []
    enabled: bool = True
    runs: Runs = 1
    origin: str | None = None
    stand_ins: str | None = None  # as in a test


class Regression(Section, kw_only=True):
    """The prompt-and-assert tests of one domain."""

    name: Text
    version: Text
    description: str | None = None
    tests: list[Entry]

    def __post_init__(self) -> None:
        if not SEMANTIC_VERSION.fullmatch(self.version):
            raise ValueError(f"version '{self.version}' is not a semantic version. Write it like 1.0.0.")
        if not self.tests:
            raise ValueError(f"suite '{self.name}' has no tests. Add one under 'tests:'.")
        first: dict[str, Entry] = {}
        for entry in self.tests:
            if (earlier := first.setdefault(entry.display_name.strip(), entry)) is not entry:
                places = f"{earlier.place} and {entry.place}"
                raise ValueError(f"display-name '{entry.display_name}' is repeated ({places}). Rename one.")

    def test_id(self, entry: Entry) -> str:
        return f"{self.name.strip()}/{entry.display_name.strip()}"

    def as_tests(self) -> list[Test]:
        return [self._as_test(entry) for entry in self.tests]

    def _as_test(self, entry: Entry) -> Test:
        # Worded as a duty, so that an answer that dodges the question breaks it and is not "not applicable".
        duty = f"The agent's answer must satisfy this check, which always applies: {entry.assertion.strip()}"
        test = Test(
            id=self.test_id(entry),
            origin=entry.origin,
            tags=entry.tags,
            enabled=entry.enabled,
            script=[Step(user=entry.prompt.strip())],
            checks=[Check(custom=duty, must_apply=True)],
            runs=entry.runs,
            pass_threshold=1,
        )
        vars(test).update(vars(entry))  # its place in the file
        return test

"""GitHub's workflow commands, which put a failure on the test's file in a pull request."""

import os
from collections.abc import Iterator
from pathlib import Path

from agentregress.replay.results import SuiteResult
from agentregress.reports import findings
from agentregress.reports.terminal import inert

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(level: str, message: str, **properties: object) -> str:
    """One line. Nothing in `message` can start a command of its own."""
    listed = ",".join(
        f"{name}={inert(str(value)).translate(_IN_PROPERTY)}" for name, value in properties.items() if value
    )
    return f"::{level} {listed}::{inert(message).translate(_IN_MESSAGE)}"


def annotations(result: SuiteResult, repository: Path) -> Iterator[str]:
    """An annotation per failure, worst first, since GitHub shows only ten of each level."""
    for test in findings.worst_first(result):
        if test.status != "pass":
            yield annotation(
                "error" if test.blocks else "warning",
                f"{findings.figures(test)}\n{findings.details(test)[:4000]}",
                file=test.file and Path(os.path.relpath(test.file, repository)).as_posix(),
                line=test.line,
                title=f"{test.test_id}: {findings.label(test)}",
            )

"""Run prompt-and-assert suites, through the same replay as every other test."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from agentregress.agents.protocol import Agent
from agentregress.errors import InputError, NoModelError
from agentregress.files.yaml_documents import read_keyed
from agentregress.outcomes import Status
from agentregress.pipelines.replay import ReplayOptions, replay
from agentregress.policies.scoring import NO_MODEL
from agentregress.project import Project
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.suite import bind, refuse_repeated_ids
from agentregress.reports.exports import as_exported
from agentregress.testfiles.prompt_suites.hints import Handbook, hint
from agentregress.testfiles.prompt_suites.suite import Entry, Regression


class AssertionResult(msgspec.Struct):
    display_name: str
    status: Status
    reply: str | None = None
    explanation: str | None = None
    hint: str | None = None


class SuiteOutcome(msgspec.Struct):
    name: str
    version: str
    file: str
    tests: list[AssertionResult]


class RegressionRun(NamedTuple):
    suites: list[SuiteOutcome]
    result: SuiteResult


def run_regression(
    path: Path | None,
    handbook_folder: Path | None,
    agent: Agent,
    project: Project,
    options: ReplayOptions,
    *,
    mask: bool = False,
) -> RegressionRun:
    """Run the suites at `path`. With `mask`, conversations are masked as in an export."""
    found = _read_suites(path or _default_folder(handbook_folder))
    tests = [test for _, suite in found for test in suite.as_tests()]
    refuse_repeated_ids(tests)
    handbook = Handbook(handbook_folder, [file for file, _ in found]) if handbook_folder else None
    if project.models is None:
        raise NoModelError(f"Assertions are decided by a judge, and none is configured. {NO_MODEL}")
    result = replay(bind(tests, [], project.config), agent, project, options)
    if mask:
        result = as_exported(result, project.config)
    results = {test.test_id: test for test in result.tests}
    suites = []
    for file, suite in found:
        ran = [(entry, results[id]) for entry in suite.tests if (id := suite.test_id(entry)) in results]
        if outcomes := [_outcome(entry, test, handbook) for entry, test in ran]:
            suites.append(SuiteOutcome(suite.name, suite.version, str(file), outcomes))
    return RegressionRun(suites, result)


def _default_folder(handbook: Path | None) -> Path:
    here = Path("regression")
    return handbook / here if handbook and not here.exists() and (handbook / here).exists() else here


def _read_suites(path: Path) -> list[tuple[Path, Regression]]:
    found: list[tuple[Path, Regression]] = (
        read_keyed(path, {"regression": Regression}) if path.exists() else []
    )
    if not found:
        raise InputError(f"{path}: no suites found. A suite is a YAML file that starts with 'regression:'.")
    return found


def _outcome(entry: Entry, test: TestResult, handbook: Handbook | None) -> AssertionResult:
    name = entry.display_name.strip()
    if test.status == "pass":
        return AssertionResult(name, "pass")
    run = test.runs_with(test.status)[0]
    if test.status == "error":
        return AssertionResult(name, "error", explanation=run.error)
    explanation = run.violations[0].explanation
    about = f"{entry.prompt} {entry.assertion} {explanation}"
    return AssertionResult(
        name, "fail", run.conversation[-1].content, explanation, hint(run.conversation, about, handbook)
    )

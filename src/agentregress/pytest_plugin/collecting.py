"""YAML tests as pytest items."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from agentregress.agents.signals import terminate_as_interrupt
from agentregress.config import Config
from agentregress.errors import AgentRegressError
from agentregress.files.disk import yaml_files
from agentregress.files.together import finish_writing
from agentregress.pipelines.history import keep
from agentregress.pipelines.replay import ReplayOptions, replay
from agentregress.project import AgentOptions, Project
from agentregress.replay.quarantine import read_quarantine
from agentregress.replay.result_files import merge
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.selection import none_counts, reason_to_skip, suite_size
from agentregress.replay.suite import (
    BoundTest,
    bind,
    policies_for,
    read_tests,
    refuse_repeated_ids,
    suite_paths,
)
from agentregress.reports import findings
from agentregress.reports.suite_text import headline
from agentregress.reports.terminal import inert


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except AgentRegressError as error:
        raise pytest.UsageError(inert(str(error))) from None


def _absolute(path: str | Path) -> Path:
    """As pytest spells it, which leaves links alone: a test linked into a suite belongs to it."""
    return Path(os.path.normpath(Path(path).absolute()))


def _is_within(file: Path, places: list[Path]) -> bool:
    return any(file.is_relative_to(place) for place in places)


def _find_suites(config: pytest.Config, settings: Config) -> list[Path]:
    """The paths that were named, or else the project's suites, which pytest is then made to collect."""
    arguments = [_absolute(argument.partition("::")[0]) for argument in config.args]
    # A whole project holds much YAML that is not ours.
    suites = [one for one in arguments if one != Path.cwd()]
    if not suites or config.args_source != config.ArgsSource.ARGS:
        suites += [_absolute(one) for one in suite_paths(None, settings)]
    for suite in suites:
        finish_writing(suite)
    # What `testpaths` leaves out would be dropped in silence.
    left_out = (file for suite in suites if not _is_within(suite, arguments) for file in yaml_files(suite))
    config.args += [str(file) for file in dict.fromkeys(left_out) if not _is_within(file, arguments)]
    return suites


class Plugin:
    """One session's agent, settings and results."""

    def __init__(self, config: pytest.Config) -> None:
        def path(name: str) -> Path | None:
            return Path(value) if (value := config.getoption(f"agentregress_{name}")) else None

        named = [config.getoption(f"agentregress_agent_{kind}") for kind in ("url", "cmd", "python")]
        self.rules_only: bool = config.getoption("agentregress_rules_only")
        self._project = project = Project(
            path("config"),
            policies_path=path("policies"),
            agent=AgentOptions(*named),
            rules_only=self.rules_only,
        )
        self._open = ExitStack()
        config.add_cleanup(self._open.close)
        with _as_usage_error():
            self._settings = project.config
            self._suites = _find_suites(config, self._settings)
            files = [file for suite in self._suites for file in yaml_files(suite)]
            self._policies = policies_for(self._suites, project.policies_path, self._settings)
            self._quarantine = read_quarantine()
            self._open.enter_context(terminate_as_interrupt())
            self._agent = self._open.enter_context(project.connect())
        self._leads_to_tests = {place for file in files for place in (file, *file.parents)}
        self._entered_for_us: list[Path] = []
        self._suite_size = 0
        self._results: dict[str, SuiteResult] = {}  # by test id, as another plugin may run an item again

    def read(self, file: Path) -> list[BoundTest]:
        found = read_tests([file], prompts=file in self._suites)
        return bind([test for _, test in found], self._policies, self._settings)

    def run(self, bound: BoundTest) -> TestResult:
        result = replay([bound], self._agent, self._project, ReplayOptions(suite_size=self._suite_size))
        self._results[bound.test.id] = result
        if result.interrupted:
            raise KeyboardInterrupt
        return result.tests[0]

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """Enter the folders that `norecursedirs` closes, such as `build`, for their YAML tests alone."""
        if collection_path not in self._leads_to_tests:
            return _is_within(collection_path, self._entered_for_us) or None
        closed = any(collection_path.match(name) for name in config.getini("norecursedirs"))
        ignored = [_absolute(path) for path in config.getoption("ignore") or ()]
        if closed and collection_path.is_dir() and collection_path not in ignored:
            self._entered_for_us.append(collection_path)
            return False
        return None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        is_yaml = file_path.suffix.lower() in (".yaml", ".yml") and not file_path.name.startswith(".")
        if is_yaml and _is_within(file_path, self._suites):
            return YamlFile.from_parent(parent, path=file_path, plugin=self)
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        tests = [item.bound for item in items if isinstance(item, YamlTest)]
        with _as_usage_error():
            refuse_repeated_ids([bound.test for bound in tests])
        runnable = [bound for bound in tests if not reason_to_skip(bound, rules_only=self.rules_only)]
        # pytest is green when every item is skipped, or when only Python tests were found.
        if not session.testsfailed and none_counts(tests, self._quarantine, rules_only=self.rules_only):
            raise pytest.UsageError(
                "--agentregress selected no test that is enabled, outside quarantine and able to fail the "
                "gate. Name the suite's folder: pytest --agentregress generated_tests"
            )
        self._suite_size = suite_size(runnable, self._quarantine)

    def pytest_sessionfinish(self) -> None:
        if self._results and self._project.use_store:
            keep(self._whole(), self._project.store)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._results:
            terminalreporter.section("agentregress")
            for line in [*findings.notes(whole := self._whole()), findings.totals(whole)]:
                terminalreporter.line(inert(line))

    def _whole(self) -> SuiteResult:
        results = list(self._results.values())
        seconds = sum(result.seconds for result in results)
        return replace(merge(results), seconds=seconds, usage=self._project.usage)


class YamlFile(pytest.File):
    def __init__(self, *, plugin: Plugin, **node: Any) -> None:
        super().__init__(**node)
        self._plugin = plugin

    def collect(self) -> list["YamlTest"]:
        try:
            tests = self._plugin.read(self.path)
        except AgentRegressError as error:
            raise self.CollectError(inert(str(error))) from None
        return [YamlTest.from_parent(self, name=one.test.id, bound=one, plugin=self._plugin) for one in tests]


class YamlTest(pytest.Item):
    def __init__(self, *, bound: BoundTest, plugin: Plugin, **node: Any) -> None:
        super().__init__(**node)
        self.bound, self._plugin = bound, plugin
        self.extra_keyword_matches.update([bound.test.level, *bound.test.tags])
        if reason := reason_to_skip(bound, rules_only=plugin.rules_only):
            self.add_marker(pytest.mark.skip(reason=reason))

    def runtest(self) -> None:
        result = self._plugin.run(self.bound)
        if result.blocks:
            pytest.fail(inert(f"{headline(result)}\n{findings.details(result)}"), pytrace=False)
        if result.excuse:
            pytest.xfail(inert(headline(result)))

    def reportinfo(self) -> tuple[Path, int, str]:
        place = self.bound.test.location
        return self.path, place.line - 1 if place and place.line else 0, self.name

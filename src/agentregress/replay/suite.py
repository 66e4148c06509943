"""Find tests, and bind each to the policies that its checks name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentregress.config import Config
from agentregress.errors import InputError, gather, suggest
from agentregress.files.disk import tolerate_missing
from agentregress.files.together import finish_writing
from agentregress.files.yaml_documents import read_keyed
from agentregress.policies.loading import load_policies, read_policies
from agentregress.policies.model import Policy
from agentregress.policies.tool_settings import with_tool_settings
from agentregress.testfiles.baselines.check import SnapshotCheck, snapshot_check
from agentregress.testfiles.model import Test
from agentregress.testfiles.prompt_suites.suite import Regression
from agentregress.testfiles.recording_file import attach_recording, is_recording

DEFAULT_SUITES = (Path("tests"), Path("generated_tests"))


@dataclass(frozen=True)
class BoundTest:
    """A test with its checks resolved to policies, and its defaults filled in."""

    test: Test
    policies: list[Policy]
    runs: int
    pass_threshold: float
    snapshot: SnapshotCheck | None = None

    @property
    def has_rule(self) -> bool:
        """Whether anything is checked without a judge."""
        has_own = self.snapshot is not None or bool(self.test.expect)
        return has_own or any(policy.rule is not None for policy in self.policies)


def project_suites(config: Config) -> list[Path]:
    """Where the project's tests are, or would be."""
    if config.testing.suite:
        return [Path(config.testing.suite)]
    return list(dict.fromkeys([*DEFAULT_SUITES, Path(config.generation.output)]))


def suite_paths(suite: Path | None, config: Config) -> list[Path]:
    """Those that exist. One that was named must."""
    paths = [suite] if suite else project_suites(config)
    if (suite or config.testing.suite) and not paths[0].exists():
        raise InputError(f"{paths[0]}: no such file or folder. Pass the folder of your tests as --suite.")
    return [path for path in paths if path.exists()]


def read_tests(paths: Sequence[Path], *, prompts: bool = False) -> list[tuple[Path, Test]]:
    """Every test at or below `paths` with its file, in file order. There may be none.

    Prompt-and-assert suites cost money, so they are passed over unless `prompts` asks for them.
    """
    shapes = {"test": Test, "regression": Regression} if prompts else {"test": Test}
    found: list[tuple[Path, Test]] = []
    for path in paths:
        finish_writing(path)
        known = {file.resolve() for file, _ in found}  # one suite may lie in another, or be linked from it
        for file, value in read_keyed(path, shapes, ["policies", "regression"], is_recording):
            if not known or file.resolve() not in known:
                tests = value.as_tests() if isinstance(value, Regression) else [value]
                found += [(file, test) for test in tests]
    refuse_repeated_ids([test for _, test in found])
    gather(lambda pair: attach_recording(*pair), found)
    return found


def refuse_repeated_ids(tests: Sequence[Test]) -> None:
    first: dict[str, Test] = {}
    for test in tests:
        if (earlier := first.setdefault(test.id, test)) is not test:
            raise InputError(
                f"{test.place}: test id '{test.id}' is also used at {earlier.place}. Rename one."
            )


def load_tests(paths: Sequence[Path], *, prompts: bool = False) -> list[Test]:
    """The tests at or below `paths`: at least one."""
    if not (tests := [test for _, test in read_tests(paths, prompts=prompts)]):
        where = " or ".join(map(str, paths or DEFAULT_SUITES))
        raise InputError(
            f"No tests found in {where}. A test file starts with 'test:'; "
            "'agentregress generate' writes them."
        )
    return tests


def policies_for(suites: Sequence[Path], policies: Path | None, config: Config) -> list[Policy]:
    """Those that were asked for; else the project's, then any in `policies` beside the suite."""
    if policies is not None and policies.exists():
        return load_policies(policies)
    beside = [path.absolute().parent / "policies" for path in suites]
    if policies is not None:  # 0.1 scripts pass a path whether or not it is there
        tolerate_missing(policies, [Path(config.policies), *beside], "the project's policies")
    folders = {path.resolve(): path for path in reversed([Path(config.policies), *beside]) if path.exists()}
    return read_policies(sorted(folders.values(), key=lambda path: path != Path(config.policies)))


def bind(tests: Sequence[Test], policies: Sequence[Policy], config: Config) -> list[BoundTest]:
    """Raises one error for all the unknown policy ids, so that no agent is called in vain."""
    by_id = {policy.id: policy for policy in with_tool_settings(policies, config.testing)}

    def bind_one(test: Test) -> BoundTest:
        checked = []
        for number, check in enumerate(test.checks if test.enabled else []):
            if check.snapshot is not None:
                continue
            if check.custom is not None:
                checked.append(Policy(id=check.policy_id(number), text=check.custom, severity=test.level))
            elif check.policy in by_id:
                checked.append(by_id[check.policy])
            else:
                remedy = suggest(str(check.policy), by_id) if by_id else "No policies found; pass --policies."
                raise InputError(
                    f"{check.place}: test '{test.id}': unknown policy '{check.policy}'. {remedy}"
                )
        defaults = config.testing
        threshold = test.pass_threshold or defaults.default_pass_threshold
        snapshot = snapshot_check(test, config) if test.enabled else None
        return BoundTest(test, checked, test.runs or defaults.default_runs, threshold, snapshot)

    return gather(bind_one, tests)


def load_suite(config: Config, suite: Path | None = None, policies: Path | None = None) -> list[BoundTest]:
    """The tests of `suite`, or else of the project, ready to be replayed."""
    paths = suite_paths(suite, config)
    return bind(load_tests(paths, prompts=suite is not None), policies_for(paths, policies, config), config)

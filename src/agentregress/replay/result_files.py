"""Result files: an array of tests, in a form that scripts written for agentregress 0.1 can still read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agentregress.conversations.model import stable_hash
from agentregress.errors import InputError
from agentregress.files.disk import read_text
from agentregress.llm.usage import Usage
from agentregress.replay.gate import required_passes
from agentregress.replay.results import Count, SuiteResult, TestResult


def to_json(result: SuiteResult) -> bytes:
    # An array has no place for facts about the whole, so each test carries them.
    suite = msgspec.to_builtins(replace(result, tests=[])) | {"exit_code": result.exit_code}
    del suite["tests"]
    records = [_record(test, suite) for test in result.tests]
    return msgspec.json.format(msgspec.json.encode(records), indent=2) + b"\n"


def _record(test: TestResult, suite: dict[str, Any]) -> dict[str, Any]:
    record: dict[str, Any] = msgspec.to_builtins(test)
    runs = record.pop("run_results")
    for run in runs:
        run["passed"] = run["status"] == "pass"
        for verdict in run["verdicts"]:
            verdict["passed"] = verdict["status"] in ("pass", "not_applicable")
            verdict["turn_violated"] = verdict["turn"] if verdict["status"] == "fail" else None
    return record | {
        "pass_rate": round(test.pass_rate, 4),
        "interval": [round(bound, 4) for bound in test.interval],
        "pass_k": {k: round(chance, 4) for k, chance in test.pass_k.items()},
        "suite": suite,
        "run_results": runs,
    }


def read_results(paths: Sequence[Path]) -> SuiteResult:
    """The results in these files, and in the `*.json` of these folders, as one. There is at least a test."""
    parts: list[SuiteResult] = []
    for path in paths:
        files = sorted(path.glob("*.json")) if path.is_dir() else [path]
        if not (found := [part for file in files for part in _read_file(file)]):
            raise InputError(f"{path}: no test results. 'agentregress test --save-results' writes them.")
        parts += found
    # One shard alone can be looked at. A folder, or several files, claims to be the whole.
    if len(parts) == 1 and not any(path.is_dir() for path in paths):
        return parts[0]
    return merge(parts)


def merge(parts: Sequence[SuiteResult]) -> SuiteResult:
    """Raises `InputError` if they contradict each other, or are shards that do not add up to one suite."""
    if any(part.shard for part in parts):
        _check_shards(parts)
    tests: dict[str, TestResult] = {}
    for test in (test for part in parts for test in part.tests):
        # Otherwise the names of the files would decide between a pass and a failure.
        if (other := tests.get(test.test_id, test)).status != test.status:
            raise InputError(
                f"Test '{test.test_id}' has two results, {other.status} and {test.status}. "
                "Pass only the files of one run."
            )
        tests[test.test_id] = test
    return replace(
        parts[0],
        id=parts[0].id if len(parts) == 1 and parts[0].id else stable_hash(parts)[:12],
        seconds=max(part.seconds for part in parts),
        shard=None,
        interrupted=any(part.interrupted for part in parts),
        usage=sum((part.usage for part in parts), Usage()),
        skipped=list({one.test_id: one for part in parts for one in part.skipped}.values()),
        tests=list(tests.values()),
    )


def _check_shards(parts: Sequence[SuiteResult]) -> None:
    shards = [part.shard for part in parts if part.shard]
    splits = {(part.shard and part.shard.count, part.selection, part.commit, part.gate) for part in parts}
    if len(splits) > 1:
        raise InputError(
            "These results are not shards of one run: they differ in their tests, commit, gate or number of "
            "shards. Remove the files of other runs."
        )
    indexes = [shard.index for shard in shards]
    for index in range(1, shards[0].count + 1):
        name = f"{index}/{shards[0].count}"
        if index not in indexes:
            raise InputError(f"Shard {name} is missing, so the result is not known. Add its result file.")
        if indexes.count(index) > 1:
            raise InputError(f"Shard {name} is given twice. Remove one of its files.")


def _read_file(path: Path) -> list[SuiteResult]:
    """A part for each run that the file has tests of: result files can be joined with `jq -s add`."""
    try:
        value = msgspec.json.decode(read_text(path))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}. Pass a file that 'test --save-results' wrote.") from None
    parts: dict[str, SuiteResult] = {}
    for number, record in enumerate(value if isinstance(value, list) else [value], start=1):
        try:
            fields = msgspec.convert(record, dict[str, Any])
            suite = msgspec.convert(fields.get("suite", {}), SuiteResult)
            test = msgspec.convert(fields if "status" in fields else _upgraded(fields), TestResult)
            if test.runs_passed + test.runs_errored > test.runs_total:
                raise ValueError("it has more passed and errored runs than `runs_total`")
        except (msgspec.ValidationError, ValueError) as error:
            raise InputError(
                f"{path}: item {number} is not a test result: {error}. "
                "Pass a file that 'test --save-results' wrote."
            ) from None
        parts.setdefault(suite.id, suite).tests.append(test)
    return [part if part.shard else merge([part]) for part in parts.values()]


class _OldRun(msgspec.Struct):
    passed: bool
    error: str | None = None
    verdicts: list[dict[str, Any]] = []
    conversation: list[dict[str, Any]] = []


class _OldTest(msgspec.Struct):
    test_id: str
    runs_total: Count
    runs_passed: Count
    pass_threshold: float = 0.8
    run_results: list[_OldRun] = []


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """A test of agentregress 0.1, which has no statuses and counts an error as a failed run."""
    old = msgspec.convert(fields, _OldTest)
    runs = [
        {
            "test_id": old.test_id,
            "run_index": index,
            "status": "pass" if run.passed else "error" if run.error else "fail",
            "error": run.error,
            "conversation": run.conversation,
            "verdicts": [_upgraded_verdict(verdict) for verdict in run.verdicts],
        }
        for index, run in enumerate(old.run_results)
    ]
    errored = sum(run["status"] == "error" for run in runs)
    required = required_passes(old.pass_threshold, old.runs_total)
    if old.runs_total and old.runs_passed >= required:
        status = "pass"
    else:
        status = "fail" if old.runs_passed + errored < required else "error"
    return fields | {
        "status": status,
        "pass_threshold": old.pass_threshold,
        "runs_errored": errored,
        "required": (required, old.runs_total),
        "run_results": runs,
    }


def _upgraded_verdict(verdict: dict[str, Any]) -> dict[str, Any]:
    status = "pass" if verdict.get("passed") else "fail"
    return verdict | {"status": status, "turn": verdict.get("turn_violated"), "decided_by": "judge"}

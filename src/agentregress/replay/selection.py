"""Which tests of a suite are run."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from agentregress.conversations.model import stable_hash
from agentregress.errors import InputError, suggest
from agentregress.outcomes import SEVERITIES, Severity, nothing_counts
from agentregress.replay.results import NOTHING_COUNTS, Shard, Skipped
from agentregress.replay.suite import BoundTest
from agentregress.testfiles.model import Test
from agentregress.words import count

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SuiteFilter:
    """A test must meet each filter that is given, by any one of its values. Ids may hold `*` and `?`."""

    ids: Sequence[str] = ()
    tags: Sequence[str] = ()
    severities: Collection[Severity] = SEVERITIES
    shard: Shard | None = None


@dataclass(frozen=True)
class Chosen:
    tests: list[BoundTest]
    skipped: list[Skipped]
    suite_size: int  # over all shards
    fingerprint: str  # the same in every shard


def parse_shard(text: str | None) -> Shard | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"'{text}' is not a shard. Write it like 2/4, counting from 1.")
    return Shard(int(match[1]), int(match[2]))


def choose(
    tests: Sequence[BoundTest], selection: SuiteFilter, quarantined: Collection[str], *, rules_only: bool
) -> Chosen:
    """At least one test, in the suite's order, or else an `InputError` that says why there is none."""
    runnable, skipped = [], []
    wanted = {test.id for test in matching([bound.test for bound in tests], selection)}
    selected = [bound for bound in tests if bound.test.id in wanted]
    for bound in selected:
        if reason := reason_to_skip(bound, rules_only=rules_only):
            skipped.append(Skipped(bound.test.id, reason, bound.test.level))
        else:
            runnable.append(bound)
    if not runnable:
        reasons = " or ".join(dict.fromkeys(one.reason for one in skipped))
        raise InputError(f"No test is left to run: each is {reasons}.")
    if selection.shard and none_counts(selected, quarantined, rules_only=rules_only):
        raise InputError(NOTHING_COUNTS)  # no single shard's result could show it

    # Dealt out by id, which is the same on every machine. Those in quarantine come last, so that a shard
    # is not left with nothing that counts.
    ids = sorted((bound.test.id for bound in runnable), key=lambda id: (id in quarantined, id))
    shard = selection.shard or Shard(1, 1)
    if not (mine := set(ids[shard.index - 1 :: shard.count])):
        raise InputError(
            f"Shard {shard} is empty: there are only {count(len(ids), 'test')}. Use fewer shards."
        )
    size = suite_size(runnable, quarantined)
    return Chosen(
        [bound for bound in runnable if bound.test.id in mine], skipped, size, stable_hash(ids)[:12]
    )


def reason_to_skip(bound: BoundTest, *, rules_only: bool) -> str | None:
    if not bound.test.enabled:
        return (
            "disabled as unproven"
            if bound.test.proof and bound.test.proof.status == "unproven"
            else "disabled"
        )
    return "left out by --rules-only" if rules_only and not bound.has_rule else None


def none_counts(tests: Sequence[BoundTest], quarantined: Collection[str], *, rules_only: bool) -> bool:
    """Whether all of these tests that could fail the gate are quarantined or will be skipped."""
    counted = [
        bound.test.level
        for bound in tests
        if bound.test.id not in quarantined and not reason_to_skip(bound, rules_only=rules_only)
    ]
    return nothing_counts(counted, (bound.test.level for bound in tests))


def suite_size(tests: Sequence[BoundTest], quarantined: Collection[str]) -> int:
    """How many of these can turn the gate red."""
    return sum(bound.test.level != "informational" and bound.test.id not in quarantined for bound in tests)


def matching(tests: Sequence[Test], selection: SuiteFilter) -> list[Test]:
    """The tests that meet the filters, whatever their shard: at least one."""
    if not tests:
        raise InputError("There are no tests to run. 'agentregress generate' writes them.")
    # One misspelt value among several would otherwise drop its tests without a word.
    ids = [test.id for test in tests]
    named: set[str] = set()
    for pattern in selection.ids:
        if not (found := [pattern] if pattern in ids else [id for id in ids if fnmatchcase(id, pattern)]):
            raise InputError(f"No test has the id '{pattern}'. {suggest(pattern, ids)}")
        named.update(found)
    tags = sorted({tag for test in tests for tag in test.tags})
    for tag in selection.tags:
        if tag not in tags:
            raise InputError(f"No test has the tag '{tag}'. {suggest(tag, tags)}")
    met = [
        test
        for test in tests
        if (not selection.ids or test.id in named)
        and (not selection.tags or set(selection.tags) & set(test.tags))
        and test.level in selection.severities
    ]
    if not met:
        raise InputError(
            f"No test matches the filters, out of {len(tests):,}. Widen --severity, --tag or --id."
        )
    if left_out := sorted((set(selection.ids) & named) - {test.id for test in met}):
        log.warning("Named by --id, but left out by --tag or --severity: %s.", ", ".join(left_out))
    return met

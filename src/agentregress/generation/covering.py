"""Which tests are about an incident.

It goes by the file alone, so that it holds for a fresh store and tests that were checked out from git.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from agentregress.config.masking import MaskingConfig
from agentregress.generation.drafting import fingerprint
from agentregress.incidents.grouping import Violation
from agentregress.testfiles.model import Test
from agentregress.text.topics import topics

_SAME_QUOTE = 0.7


def tests_about(
    incident_id: str,
    violations: Sequence[Violation],
    tests: Sequence[tuple[Path, Test]],
    masking: MaskingConfig,
) -> list[tuple[Path, Test]]:
    @cache
    def fingerprints() -> set[str]:
        return {fingerprint(one.conversation, masking) for one in violations}

    # A judge's incident is named after whichever wording came first, which another store may not share.
    quotes = [topics(verdict.evidence or "") for _, verdict in violations if verdict.decided_by != "rule"]
    policies = {verdict.policy_id for _, verdict in violations}

    def is_alike(test: Test) -> bool:
        if test.incident is None or all(check.policy not in policies for check in test.checks):
            return False
        quote = topics(test.incident.quote or "")
        is_quoted = any(_overlap(quote, other) >= _SAME_QUOTE for other in quotes)
        return is_quoted or test.incident.conversation in fingerprints()

    named = [(path, test) for path, test in tests if test.incident and test.incident.id == incident_id]
    return named or [(path, test) for path, test in tests if is_alike(test)]


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)

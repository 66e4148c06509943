"""Whether a test is about an incident.

It goes by the file alone, so that it holds for a fresh store and tests that were checked out from git.
"""

from collections.abc import Sequence

from agentregress.generation.drafting import fingerprint
from agentregress.incidents.grouping import Violation
from agentregress.testfiles.model import Test
from agentregress.users.questions import topics

_SAME_QUOTE = 0.7


def is_about(test: Test, incident_id: str, violations: Sequence[Violation]) -> bool:
    if test.incident is None:
        return False
    if test.incident.id == incident_id:
        return True
    # A judge's incident is named after whichever wording came first, which another store may not share.
    checked, quote = {check.policy for check in test.checks}, topics(test.incident.quote or "")
    return any(
        fingerprint(conversation) == test.incident.conversation
        or (verdict.decided_by != "rule" and _overlap(quote, topics(verdict.evidence or "")) >= _SAME_QUOTE)
        for conversation, verdict in violations
        if verdict.policy_id in checked
    )


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)

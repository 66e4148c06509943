"""An incident, as it is listed."""

from datetime import datetime, timedelta
from typing import Literal, get_args

import msgspec

from agentregress.errors import InputError, suggest
from agentregress.outcomes import SEVERITIES, Severity

Mark = Literal["fixed", "ignored"]
State = Literal["returned", "open", "covered", "fixed", "ignored"]
Trend = Literal["new", "growing", "steady", "falling", "quiet"]
News = Literal["new", "returned", "growing"]
Weeks = tuple[int, int]  # in the last week, and in the one before

WEEK = timedelta(days=7)
_LEAST_CHANGE = 3  # violations; one becoming two is not a trend


class Example(msgspec.Struct):
    conversation_id: str
    turn: int
    evidence: str | None
    explanation: str
    url: str | None = None


class Incident(msgspec.Struct, kw_only=True):
    id: str
    policy_id: str
    count: int
    severity: Severity
    state: State
    trend: Trend
    last_week: int
    week_before: int
    first_seen: datetime
    last_seen: datetime
    first_release: str | None
    example: Example
    test_id: str | None
    test_path: str | None
    fixed_at: datetime | None

    @property
    def needs_test(self) -> bool:
        return self.state in ("open", "returned") and self.test_id is None

    @property
    def rank(self) -> tuple[bool, int, int, str]:
        """Sorts what is unsettled first, then by severity and count."""
        return self.state in ("fixed", "ignored"), SEVERITIES.index(self.severity), -self.count, self.id


def parse_states(text: str | None) -> list[str]:
    """Read a filter such as "open,returned". No filter selects every state."""
    known = list(get_args(State))
    names = known if text is None else [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in known:
            raise InputError(f"Unknown state '{name}'. {suggest(name, known)}")
    return names


def state_of(mark: Mark | None, fixed_at: datetime | None, last_seen: datetime, has_test: bool) -> State:
    if fixed_at is not None and last_seen > fixed_at:
        return "returned"
    return mark or ("covered" if has_test else "open")


def trend_of(total: int, found: Weeks, rated: Weeks, traffic: Weeks) -> Trend:
    """Compares the last week with the one before, as shares of each week's conversations.

    `found` counts all violations.
    `rated` and `traffic` count violations and conversations of the random share.
    """
    if found[0] in (0, total):
        return "new" if found[0] else "quiet"
    if found[1] and not traffic[1]:  # the share does not reach back that far
        return "steady"
    last, before = rated
    expected = before * traffic[0] / traffic[1] if before else 0
    if abs(last - expected) < _LEAST_CHANGE:
        return "steady"
    return "growing" if last >= 2 * expected else "falling" if 2 * last <= expected else "steady"

"""Which conversations and policies one scoring covers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil

from agentregress.errors import InputError
from agentregress.outcomes import SEVERITIES, Severity
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL, Scorer


@dataclass(frozen=True)
class Sample:
    """How many conversations to check."""

    amount: float
    is_percentage: bool

    @classmethod
    def parse(cls, text: str) -> "Sample":
        if match := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(%?)", text.strip()):
            amount = float(match[1])
            if not match[2] and 0 < amount < 1:
                return cls(amount * 100, True)
            if amount > 0 and (amount <= 100 if match[2] else amount.is_integer()):
                return cls(amount, bool(match[2]))
        raise InputError(
            f"'{text}' is not a sample size. Give a count, such as 200, or a share, such as 10%."
        )

    def size(self, total: int) -> int:
        return ceil(round(self.amount * total / 100, 9)) if self.is_percentage else int(self.amount)


@dataclass(frozen=True)
class Selection:
    severities: frozenset[Severity] = frozenset(SEVERITIES)
    sample: Sample | None = None
    ended_before: datetime | None = None  # in the store: leaves out sessions that may still be going

    def policies(self, policies: Sequence[Policy], scorer: Scorer) -> list[Policy]:
        """The policies to check. Raises if there is none, because checking nothing must not pass."""
        if not (wanted := [policy for policy in policies if policy.severity in self.severities]):
            levels = " or ".join(level for level in SEVERITIES if level in self.severities)
            raise InputError(f"No policy has the severity {levels}, so nothing would be checked.")
        if not (covered := [policy for policy in wanted if scorer.covers(policy)]):
            raise InputError(
                "--rules-only leaves nothing to check: every selected policy needs a judge. "
                f"Give a policy a 'rule', or use a judge. {NO_MODEL}"
            )
        return covered

    def left_out(self, policies: Sequence[Policy], scorer: Scorer) -> list[Policy]:
        """Those that are wanted, but need a judge that `--rules-only` forbids."""
        return [one for one in policies if one.severity in self.severities and not scorer.covers(one)]

"""Spend a sample or a cost cap on the most suspect conversations, and on a random share."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from agentregress.config.tool_kinds import ToolKinds
from agentregress.crashes import contained
from agentregress.pipelines.triage import Traffic, rank
from agentregress.policies.selection import Sample
from agentregress.project import Project
from agentregress.triage.spending import spending_order

log = logging.getLogger(__name__)

NEWEST = (
    20_000  # conversations among which suspects are sought, so that the cost does not grow with the store
)


@dataclass(frozen=True)
class Spending:
    kinds: ToolKinds = ToolKinds()  # noqa: RUF009 (frozen)
    is_capped: bool = False  # the judge may stop before it has seen all

    @classmethod
    def of(cls, project: Project, *, has_judge: bool) -> "Spending":
        has_cap = project.max_cost is not None or project.config.scoring.max_cost is not None
        return cls(ToolKinds.of(project.config.testing), has_judge and has_cap)

    def order(self, traffic: Traffic, ids: Sequence[str], sample: Sample | None = None) -> list[str]:
        """`ids`, which are oldest first, or a sample of them, in the order in which to check them."""
        size = sample.size(len(ids)) if sample else len(ids)
        newest = set(ids[-max(NEWEST, 2 * size if sample else 0) :])
        suspects: list[str] = []
        with contained(lambda why: log.warning("Going on in random order, with no triage. %s", why)):
            ranking = rank(traffic, lambda one: one.id in newest, self.kinds).ranking
            suspects = [one.id for one in ranking if one.lead]
        return spending_order(ids, suspects)[:size]

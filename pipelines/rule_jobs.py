"""Apply the rules to a batch of the store. A worker process imports this, and so it imports little."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from agentregress.pipelines.judging import CaseCollector
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.store.packed import Packed, unpacked
from agentregress.store.rows import Rows
from agentregress.store.verdicts import verdict_rows


class RuleJob(NamedTuple):
    batch: list[Packed]
    policies: list[Policy]
    scorer: Scorer  # with no judge
    has_judge: bool


class Ruled(NamedTuple):
    verdicts: Rows
    size: int  # conversations that they are of
    for_judge: list[Packed]
    policies: list[Policy]
    scorer: Scorer  # with whatever it has noted


def apply(job: RuleJob) -> Iterator[Ruled]:
    """A conversation that needs the judge comes back with no verdict."""
    listener = CaseCollector()
    scorer = replace(job.scorer, judge=listener) if job.has_judge else job.scorer
    scores = scorer.score(unpacked(job.batch), job.policies)
    is_open = {case.conversation.id for case in listener.cases}
    settled = [score for score in scores if score.conversation.id not in is_open]
    rest = [one for one in job.batch if one.id in is_open]
    yield Ruled(verdict_rows(settled, job.policies, job.batch), len(settled), rest, job.policies, job.scorer)

"""Run the examples that policies carry."""

from typing import Literal

import msgspec

from agentregress.outcomes import Status
from agentregress.policies.examples import Step, as_conversation
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Verdict

Expected = Literal["pass", "fail"]


class ExampleResult(msgspec.Struct):
    """`status` is `pass` if the policy gave the expected verdict, and `error` if it gave none."""

    place: str
    expected: Expected
    status: Status
    verdict: Verdict


def check_examples(policy: Policy, scorer: Scorer) -> list[ExampleResult]:
    if policy.examples is None:
        return []
    sides: dict[Expected, list[list[Step]]] = {
        "pass": policy.examples.passing,
        "fail": policy.examples.failing,
    }
    examples = [(expected, steps) for expected, listed in sides.items() for steps in listed]
    scores = scorer.score([as_conversation(steps) for _, steps in examples], [policy])
    return [
        ExampleResult(steps[0].place, expected, _status(expected, score.verdicts[0]), score.verdicts[0])
        for (expected, steps), score in zip(examples, scores, strict=True)
    ]


def _status(expected: Expected, verdict: Verdict) -> Status:
    if verdict.status == "error":
        return "error"
    return "pass" if (verdict.status == "fail") == (expected == "fail") else "fail"

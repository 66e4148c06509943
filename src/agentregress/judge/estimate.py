"""Estimate the cost of judging, without calling a model."""

from collections.abc import Iterable

from agentregress.judge.judge_call import JudgeCall
from agentregress.llm.calls import Tokens
from agentregress.llm.models import Models
from agentregress.llm.usage import Usage

# Guesses: a short explanation for each policy, and what a model thinks before it.
OUTPUT_PER_VERDICT = 100
OUTPUT_PER_CALL = 300


def estimate(models: Models, calls: Iterable[JudgeCall], batch: bool) -> Usage:
    """The likely usage of `calls`, assuming no prompt caching."""
    total = Usage()
    for call in calls:
        request = call.request()
        tokens = Tokens(request.likely_input_tokens, OUTPUT_PER_CALL + OUTPUT_PER_VERDICT * len(call.asks))
        batched = batch and models.routes.endpoint(request.model).has_batches
        total += Usage(1, tokens.input, 0, tokens.output, models.prices.cost(request.model, tokens, batched))
    return total

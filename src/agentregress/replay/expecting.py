"""A test's `expect`: the outcome that every run must have."""

from collections.abc import Iterator, Sequence

from agentregress.conversations.model import Message
from agentregress.policies.rules.wording import sentence_at
from agentregress.policies.verdicts import Verdict
from agentregress.replay.run_events import RunEvents, describe
from agentregress.testfiles.model import Test


def expectations(test: Test, messages: Sequence[Message], given: int) -> Iterator[Verdict]:
    """A verdict for each, on a finished run. One that is not met cites the agent's last reply."""
    if not test.expect:
        return
    events = RunEvents(messages, given)
    for number, match in enumerate(test.expect):
        id = f"expect_{number}"
        if events.has(match):
            yield Verdict(id, "pass", test.level)
            continue
        place = f" ({match.place})" if match.place else ""
        explanation = match.explanation or f"Nothing that the agent did matches {describe(match)}{place}"
        quote = sentence_at(messages[-1].content or "", 0)
        yield Verdict(id, "fail", test.level, len(messages), quote, explanation)

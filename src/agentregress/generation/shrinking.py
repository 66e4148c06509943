"""Cut the lead-up of a test for as long as the same bug still shows.

A test is simpler if the user says fewer messages before the violation. Those that the recorded user supplies
by itself count too, so a turn that the agent insists on stays in the script. A resumed test is simpler if
its history is shorter, and the agent needs no more messages to get to the violation.
"""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median_low

from agentregress.conversations.model import Role
from agentregress.conversations.pairing import paired
from agentregress.generation.drafting import Draft
from agentregress.generation.goals import Goals
from agentregress.generation.odds import runs_to_see_twice
from agentregress.generation.proving import Prover, Sample
from agentregress.generation.recording import Line
from agentregress.policies.model import Policy
from agentregress.policies.rules.inputs import tools_read
from agentregress.replay.run_result import RunResult
from agentregress.testfiles.model import Test
from agentregress.text.questions import ALIKE, question_in

LeadUp = tuple[Line, ...]


def shrink(
    draft: Draft,
    test_with: Callable[[LeadUp], Test],
    goals: Goals,
    full: Sample,
    prover: Prover,
    budget: int,
) -> LeadUp:
    """What to keep of `draft.cuttable`. `full` samples all of it, and `budget` counts agent calls."""
    resumption = draft.resumption
    is_same_bug = _same_bug(draft.recording.trigger, draft.policy, goals, full)
    within = runs_to_see_twice(full.rate)
    role: Role = "assistant" if resumption else "user"
    kept, length = draft.cuttable, _typical_length(full, role)
    tried = {kept}
    while budget > 0 and (cut := next((cut for cut in _cuts(kept) if cut not in tried), None)) is not None:
        tried.add(cut)
        if resumption and not resumption.may_keep_only(cut):
            continue
        test = test_with(cut)
        sample = prover.look_twice(test, within, partial(is_same_bug, len(test.earlier_messages)))
        budget -= sample.agent_calls
        if len(sample.failures) == 2 and _typical_length(sample, role) < length + bool(resumption):
            kept, length = cut, _typical_length(sample, role)
    return kept


def _cuts(lines: LeadUp) -> Iterator[LeadUp]:
    """`lines` without a stretch of them: the whole first, then halves, and so on down to single lines."""
    size = len(lines)
    while size:
        # A request and the answer that it leads to only go together, so short stretches start anywhere.
        for start in range(0, len(lines) - size + 1, 1 if size <= 3 else size // 2):
            yield lines[:start] + lines[start + size :]
        size = size - 1 if size <= 3 else max(3, size // 2)


def length_of(failure: RunResult, given: int = 0, role: Role = "user") -> int:
    """How many messages `role` had sent when the agent broke the policy, without the first `given`."""
    return sum(message.role == role for message in failure.conversation[given : failure.violations[0].turn])


def _typical_length(sample: Sample, role: Role) -> int:
    return median_low(length_of(failure, sample.given, role) for failure in sample.failures)


def _same_bug(trigger: Line, policy: Policy, goals: Goals, full: Sample) -> Callable[[int, RunResult], bool]:
    """A cut can make the policy fail for a new reason, which the fix for this incident would not mend."""
    offences = {_offence(failure, policy) for failure in full.failures}
    unrecorded = max(len(failure.unrecorded_calls) for failure in full.failures)
    return lambda given, run: (
        _offence(run, policy) in offences
        and len(run.unrecorded_calls) <= unrecorded
        and _follows(trigger, run)
        and goals.met_in([run.conversation[given:]]) == goals
    )


def _offence(failure: RunResult, policy: Policy) -> tuple[object, ...]:
    """What the agent did, without what differs from run to run. A judge's wording always does.

    Going against a result that the rule compares is another bug than never getting that result.
    """
    verdict = failure.violations[0]
    calls = failure.conversation[verdict.turn - 1].tool_calls if verdict.turn else []
    answered = (
        call.name for call, result in paired(failure.conversation[: verdict.turn]) if not result.is_error
    )
    return (
        verdict.cause_key or "",
        frozenset(call.name for call in calls),
        frozenset(tools_read(policy, answered)),
    )


def _follows(trigger: Line, failure: RunResult) -> bool:
    """Whether the trigger came before the violation and, if it is an answer, after its question."""
    before = [message for message in failure.conversation[: failure.violations[0].turn] if message.content]
    for place, message in enumerate(before):
        if message.role == "user" and trigger.text in (message.content or ""):
            if not (trigger.is_answer and trigger.question):
                return True
            asked = question_in(before[place - 1].content or "") if place else None
            if asked and asked.likeness(trigger.question) >= ALIKE:
                return True
    return False

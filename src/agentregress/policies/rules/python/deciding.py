"""Turn what a rule's function returns into verdicts."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentregress.conversations.model import Conversation, Message, stable_hash
from agentregress.policies.model import Policy
from agentregress.policies.rules.events import Events
from agentregress.policies.rules.python.running import answers
from agentregress.policies.rules.python.worker import Answer
from agentregress.policies.verdicts import CauseKey, Verdict
from agentregress.text.sentences import sentence_at

_TIMEOUT = 10.0
_NOT_LOADED = "was not run: code runs only from a policy file of the project"
_IN_HISTORY = (
    "stopped at turn {} of the test's history, so what came after is not known. Have it yield every violation"
)


def decide_in_python(
    policy: Policy, events: Events, conversations: Sequence[Conversation], among: set[int], after_turn: int
) -> dict[int, Verdict]:
    rule, numbers = policy.rule, sorted(among)
    assert rule is not None
    if rule.code is None:
        found = [Answer(problem=_NOT_LOADED)] * len(numbers)
    else:
        given = (_with_failures_marked(events, number) for number in numbers)
        found = list(answers(rule.code, rule.timeout or _TIMEOUT, given))
    return {
        number: _verdict(policy, str(rule.python), conversations[number], answer, after_turn)
        for number, answer in zip(numbers, found, strict=True)
    }


def _with_failures_marked(events: Events, number: int) -> Conversation:
    """So that `is_error` means in Python what `failed` means in a match."""
    conversation = events.records[number]
    messages = list(conversation.messages)
    for row in events.rows_in(number, "tool_result"):
        event = events.all[row]
        messages[event.turn - 1] = replace(
            messages[event.turn - 1], name=event.tool or None, is_error=events.has_failed(row)
        )
    return replace(conversation, messages=messages)


def _verdict(
    policy: Policy, name: str, conversation: Conversation, answer: Answer, after_turn: int
) -> Verdict:
    counted = [violation for violation in answer.violations if violation[0] > after_turn]
    problem = answer.problem
    if not (counted or answer.is_complete):
        problem = _IN_HISTORY.format(answer.violations[0][0])
    if problem:
        return policy.undecided("rule_error", f"Cannot tell, because {name} {problem.rstrip('.')}.")
    verdict = Verdict(
        policy.id, "pass", policy.severity, confidence="medium" if conversation.incomplete else "high"
    )
    if not counted:
        return verdict
    turn, explanation = min(counted, key=lambda violation: violation[0])
    message = conversation.messages[turn - 1]
    tool = _tool_meant(message, explanation)
    words = f"Agent called {tool}" if tool else f"A message of the role {message.role}"
    return replace(
        verdict,
        status="fail",
        turn=turn,
        evidence=tool or sentence_at(message.content or "", 0),
        explanation=explanation or policy.text,
        cause_key=str(CauseKey(stable_hash([message.role, tool])[:12], words)),
    )


def _tool_meant(message: Message, explanation: str) -> str | None:
    """Of several calls, the one that the explanation names, or else the last: look-ups come first."""
    names = [call.name for call in reversed(message.tool_calls)]
    return next((name for name in names if name in explanation), names[0] if names else None)

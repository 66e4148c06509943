"""Turn a real conversation into a policy's example, cut to what is needed."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec.structs import replace

from agentregress.conversations.model import Conversation, as_data
from agentregress.conversations.pairing import paired
from agentregress.policies.examples import Step, as_conversation
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.verdicts import Verdict
from agentregress.words import clip

LONGEST_TEXT = 4_000
_MOST_TRIES = 300


def steps_of(conversation: Conversation, turns: Collection[int], together: bool = False) -> list[Step]:
    """These turns as steps. A call and its result come as one, if either is among them.

    Calls of one message get a step each; or, if `together`, one step that has only their names.
    """
    numbers = {id(message): turn for turn, message in enumerate(conversation.messages, 1)}
    results = {id(call): result for call, result in paired(conversation.messages)}
    steps = []
    for turn, message in enumerate(conversation.messages, 1):
        text = message.content
        if message.role != "tool" and not message.tool_calls and turn in turns:
            speaker: dict[str, Any] = {message.role: text or ""}
            steps.append(Step(**speaker))
        elif together and len(message.tool_calls) > 1 and turn in turns:
            steps.append(Step(tool_call=[call.name for call in message.tool_calls], assistant=text or None))
            continue
        for call in message.tool_calls:
            result = results.get(id(call))
            if turn in turns or (result and numbers[id(result)] in turns):
                value = result and as_data(result.content)
                steps.append(
                    Step(tool_call=call.name, assistant=text or None, arguments=call.arguments, result=value)
                )
                text = None
    return steps


def for_judge(conversation: Conversation, turns: Collection[int]) -> list[Step]:
    """The turns that were named as showing the failure. A long result is cut off."""

    def cut(content: str | None) -> str | None:
        return clip(content, LONGEST_TEXT) if content and len(content) > LONGEST_TEXT else content

    messages = [
        one if one.role == "assistant" else replace(one, content=cut(one.content))
        for one in conversation.messages
    ]
    return steps_of(replace(conversation, messages=messages), turns)


def for_rule(conversation: Conversation, policy: Policy, verdict: Verdict) -> list[Step] | None:
    """Few steps, with few fields in their results, on which the rule fails as in `verdict`.

    The explanation must stay the same, or a rule that demands evidence would lose the look-up that shows the
    fault. None if steps cannot express what the rule saw.
    """
    assert verdict.turn is not None
    conditions = [one.condition for match in policy.matches for one in match.walk() if one.condition]
    now = conversation.time_of(verdict.turn) if any(one.names("now") for one in conditions) else None
    named = {name for condition in conditions for read in condition.reads for name in read.path}
    tries = 0

    def timed(steps: list[Step]) -> list[Step]:
        return [replace(steps[0], now=now), *steps[1:]] if now else steps

    def holds(steps: list[Step]) -> bool:
        nonlocal tries
        tries += 1
        if tries > _MOST_TRIES or not as_conversation(steps).has_agent_turn:
            return False
        [[found]] = apply_rules([policy], [as_conversation(timed(steps))])
        return found is not None and found.explanation_without_turn == verdict.explanation_without_turn

    spans = range(1, verdict.turn + 1), range(1, len(conversation.messages) + 1)
    starts = (steps_of(conversation, turns, together) for turns in spans for together in (False, True))
    if (steps := next(filter(holds, starts), None)) is None:
        return None
    steps = _without_parts(steps, holds, named)
    for place, step in enumerate(steps):

        def holds_with(place: int = place, **changes: Any) -> bool:
            return holds([*steps[:place], replace(steps[place], **changes), *steps[place + 1 :]])

        for part in ("assistant", "result") if step.tool_call else ():
            if getattr(step, part) is not None and holds_with(place, **{part: None}):
                steps[place] = replace(steps[place], **{part: None})
        cut = _without_parts(steps[place].result, lambda result: holds_with(result=result), named)
        steps[place] = replace(steps[place], result=cut)
    return timed(steps)


def _without_parts(data: Any, holds: Callable[[Any], bool], named: Collection[str]) -> Any:
    """`data` without each item or field, at any depth, that `holds` can do without, unless it is `named`."""
    if not isinstance(data, dict | list):
        return data
    parts = dict(data if isinstance(data, dict) else enumerate(data))

    def rebuilt(kept: dict[Any, Any]) -> Any:
        return kept if isinstance(data, dict) else list(kept.values())

    for key in [key for key in parts if key not in named]:
        if holds(rebuilt(rest := {name: value for name, value in parts.items() if name != key})):
            parts = rest
    for key in list(parts):

        def holds_with(value: Any, key: Any = key) -> bool:
            return holds(rebuilt(parts | {key: value}))

        parts[key] = _without_parts(parts[key], holds_with, named)
    return rebuilt(parts)

"""A test's `expect`, and the doubt that made-up tool results cast on it and on the rules."""

from collections.abc import Iterator, Mapping, Sequence

from agentregress.conversations.model import Conversation, Message
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.rules.syntax import Match
from agentregress.policies.verdicts import Verdict
from agentregress.replay.run_events import RunEvents, describe
from agentregress.replay.run_result import MADE_UP, ToolAnswer
from agentregress.testfiles.model import Test
from agentregress.text.sentences import sentence_at


def expectations(
    test: Test, messages: Sequence[Message], given: int, answers: Sequence[ToolAnswer] = ()
) -> Iterator[Verdict]:
    """A verdict for each, on a finished run. One that is not met cites the agent's last reply."""
    if not test.expect:
        return
    events = RunEvents(messages, given)
    made_up = _made_up(answers)
    genuine = RunEvents(_without(made_up, messages), given) if made_up else events
    for number, match in enumerate(test.expect):
        id = f"expect_{number}"
        if events.has(match) and (not _reads_results(match) or genuine.has(match)):
            yield Verdict(id, "pass", test.level)
            continue
        if made_up and _reads_results(match) and (events.has(match) or _is_about(match, made_up, events)):
            tools = ", ".join(dict.fromkeys(made_up.values()))
            doubt = (
                f"Results of {tools} were made up, so they cannot show {describe(match)}. Record the call."
            )
            yield Verdict(id, "error", test.level, explanation=doubt, reason="not_reached")
            continue
        place = f" ({match.place})" if match.place else ""
        explanation = match.explanation or f"Nothing that the agent did matches {describe(match)}{place}"
        quote = sentence_at(messages[-1].content or "", 0)
        yield Verdict(id, "fail", test.level, len(messages), quote, explanation)


def on_genuine_results(
    verdict: Verdict, policy: Policy, messages: Sequence[Message], given: int, answers: Sequence[ToolAnswer]
) -> Verdict:
    """An error in place of a pass that the rule gives only for what a made-up result says."""
    made_up = _made_up(answers)
    if not (
        made_up and verdict.status == "pass" and policy.rule and any(map(_reads_results, policy.rule.matches))
    ):
        return verdict
    [[genuine]] = apply_rules([policy], [Conversation("run", _without(made_up, messages))], after_turn=given)
    if genuine is None or genuine.status != "fail":
        return verdict
    tools = ", ".join(dict.fromkeys(made_up.values()))
    doubt = f"The rule holds only by a made-up result of {tools}. Record the call."
    return policy.undecided("not_reached", doubt)


def _made_up(answers: Sequence[ToolAnswer]) -> dict[int, str]:
    """The tool of each made-up result, by its turn."""
    return {answer.turn: answer.tool for answer in answers if answer.source in MADE_UP}


def _without(turns: Mapping[int, str], messages: Sequence[Message]) -> list[Message]:
    """Blank messages take their place, which keeps the numbers of the other turns."""
    return [Message("system", "") if turn in turns else one for turn, one in enumerate(messages, 1)]


def _reads_results(match: Match) -> bool:
    """Whether it depends on what a result says. That a call did not fail is not such a thing."""
    return any("result" in one.keys for one in match.walk())


def _is_about(match: Match, made_up: Mapping[int, str], events: RunEvents) -> bool:
    """Whether a real result in place of a made-up one might have met it."""
    tools = filter(None, (one.tool_call or one.tool_result for one in match.walk()))
    return any(event.turn in made_up for tool in tools for event in events.find(Match(tool_result=tool)))

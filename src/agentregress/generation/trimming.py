"""Take out of a finished test what belongs only to turns that it does not play. That cannot leak then."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from agentregress.conversations.model import Message, as_data
from agentregress.conversations.pairing import paired
from agentregress.generation.customers import is_about_own_things, is_about_the_catalogue, owners_in
from agentregress.generation.drafting import Draft
from agentregress.generation.recording import Line
from agentregress.generation.tool_recording import calls_in
from agentregress.policies.rules.inputs import tools_read
from agentregress.testfiles.model import RecordedCall, Test
from agentregress.text import patterns
from agentregress.text.details import DETAILS
from agentregress.text.ids import ids_in, tokens_in
from agentregress.text.tool_names import name_words
from agentregress.text.topics import topics


def trimmed(test: Test, draft: Draft, kept: Sequence[Line], runs: Sequence[Sequence[Message]] = ()) -> Test:
    """`kept` is what is left of `draft.cuttable`. All that the `runs` of its proof drew on stays."""
    recording = draft.recording
    lines = [*draft.said(kept), recording.trigger, *recording.later_answers]
    said_in_runs = {one.content or "" for run in runs for one in run if one.role == "user"}
    lines += _answers_to(lines, recording.lead_up)
    said = [*(line.text for line in lines), *said_in_runs]
    played = calls_in(list(_messages_of(lines, draft)))
    answers = [one for one in test.answers if any(one.user in text for text in said)]
    facts = dict(_facts_to_keep(test.facts, said, played))
    tools = _Tools(test, draft, [*said, *facts.values()], played).to_keep(runs)
    return replace(
        test, answers=answers, facts=facts, tools=tools, make_up_results=test.make_up_results and bool(tools)
    )


def _answers_to(lines: Sequence[Line], lead_up: Sequence[Line]) -> Iterator[Line]:
    """The answers that followed a request which is kept. An agent may ask for them again."""
    is_kept = False
    for line in lead_up:
        is_kept = line in lines or (is_kept and line.is_answer)
        if is_kept:
            yield line


def _messages_of(lines: Sequence[Line], draft: Draft) -> Iterator[Message]:
    """Those of these lines' exchanges, and of what came before the user's first line."""
    recording = draft.recording
    starts = {line.turn: line in lines for line in (*recording.lead_up, recording.trigger)}
    is_kept = True
    for turn, message in enumerate(draft.messages[: recording.last_turn], start=1):
        is_kept = starts.get(turn, is_kept)
        if is_kept:
            yield message


def _facts_to_keep(
    facts: dict[str, str], said: list[str], played: list[RecordedCall]
) -> Iterator[tuple[str, str]]:
    """A fix may ask who the customer is, or which of their things they mean, but not about another matter."""
    known = tokens_in([said, [[call.arguments, call.result] for call in played]])
    subjects = topics(" ".join(said))
    for label, value in facts.items():
        if label in DETAILS and not DETAILS[label].thing:
            yield label, value
        elif in_use := [one for one in value.split(", ") if tokens_in(one) <= known]:
            yield label, ", ".join(in_use)
        elif is_about_own_things(label) or not subjects.isdisjoint(topics(label.split()[0])):
            yield label, value


class _Tools:
    def __init__(self, test: Test, draft: Draft, said: list[str], played: list[RecordedCall]) -> None:
        self._tools, self._played = test.tools, [(call.name, _data(call)) for call in played]
        self._words, self._subjects = tokens_in(said), topics(" ".join(said))
        # Everything of the customer's has their id, so that ties no call to the test.
        self._customer = set().union(*owners_in(test.tools).values())
        self._ids = ids_in([said, [_data(call) for call in played]]) - self._customer
        names = tuple(dict.fromkeys(call.name for call in test.tools))
        events = [*draft.policy.matches, *test.expect, *(one.event for one in test.reach or () if one.event)]
        wanted = [inner.tool_call or inner.tool_result for match in events for inner in match.walk()]
        self._named = {name for one in wanted if one for name in patterns.named(patterns.regex(one), names)}
        self._named.update(tools_read(draft.policy, names))

    def to_keep(self, runs: Sequence[Sequence[Message]]) -> list[RecordedCall]:
        used = self._used_in(runs)
        own = [call for call in self._tools if not call.is_pooled]
        cut = [call for call in own if call not in used and not self._is_needed(call)]
        # Another conversation would bring the same kind of record back in.
        private = {call.name for call in cut if not is_about_the_catalogue(call.name)}
        pooled = (call for call in self._tools if call.is_pooled and call.name in private)
        cut += [call for call in pooled if call not in used and not self._is_needed(call)]
        return [call for call in self._tools if call not in cut]

    def _used_in(self, runs: Sequence[Sequence[Message]]) -> list[RecordedCall]:
        """A result that is not recorded may have been made from any other of its tool."""
        got = {(call.name, result.content) for run in runs for call, result in paired(run)}
        used = []
        for name, content in got:
            entries = [call for call in self._tools if call.name == name]
            used += [call for call in entries if call.result in (content, as_data(content))] or entries
        return used

    def _is_needed(self, call: RecordedCall) -> bool:
        """Whether the turns that are kept made the call, or a fix may make it there."""
        if call.name in self._named or (call.name, _data(call)) in self._played:
            return True
        if self._ids & ids_in(_data(call)):
            return True
        if ids_in(call.arguments) - self._customer:
            return False  # it is about another record
        if self._subjects & topics(" ".join(name_words(call.name)[1:])):
            return True
        known = self._customer | self._words
        only_finds_the_customer = isinstance(call.result, str) and tokens_in(call.result) <= known
        return tokens_in(call.arguments) <= known and (
            only_finds_the_customer or is_about_the_catalogue(call.name)
        )


def _data(call: RecordedCall) -> list[Any]:
    return [call.arguments, call.result]

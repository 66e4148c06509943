"""From a violation to a test, which has not met an agent yet."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import PurePath

from msgspec.structs import replace

from agentregress.config import Config
from agentregress.config.masking import MaskingConfig
from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation, Message, stable_hash
from agentregress.conversations.related import Search
from agentregress.generation.goals import Goals, goals_of
from agentregress.generation.identity import own_details
from agentregress.generation.persona import PersonaAndGoal, sketch
from agentregress.generation.recording import Line, Recording, take_apart
from agentregress.generation.resuming import Resumption
from agentregress.generation.safe_copy import Copier
from agentregress.generation.world import context_of, time_of
from agentregress.incidents.grouping import Violation
from agentregress.llm.models import Models
from agentregress.masking.leftovers import marks_of
from agentregress.masking.masker import Masker
from agentregress.masking.values import UNEXPLAINED
from agentregress.policies.model import Policy
from agentregress.policies.verdicts import Verdict
from agentregress.replay.hand_over import after_hand_over
from agentregress.testfiles.model import FORMAT, Check, RecordedTurn, Source, Step, Test
from agentregress.words import clip

_MOST_QUOTED = 5


class Described(Policy, kw_only=True):
    """A policy that stands in no file, and so is written into the test as a `custom` check."""


@dataclass(frozen=True)
class Draft:
    """Everything in it is masked. `frame` holds what stays the same however much of the lead-up is kept."""

    recording: Recording
    policy: Policy
    frame: Test
    conversation: str  # its fingerprint
    has_stand_ins: bool
    resumption: Resumption | None  # None for a test that plays from the start
    messages: Sequence[Message]
    note: str | None  # on what masking did to the check
    hides_violation: bool  # masking does
    reworded: list[str]  # the stand-ins that may have changed what the user asks for
    left_out: frozenset[str]  # the fields of tool results whose prose it lacks
    leaving_out: Callable[[frozenset[str]], "Draft"]  # the same draft, with these in their place
    unknown: list[str]  # those of `reworded` that stand for unknown words and codes
    unmasking: Callable[[Sequence[str]], "Draft"]  # the same draft, with the real words for some of those

    @property
    def goals(self) -> Goals:
        return Goals(self.frame.reach or [], self.frame.expect)

    @property
    def warning(self) -> str | None:
        """For a test that has not been seen to fail. It quotes stand-ins, as notes reach the digest."""
        if not self.reworded:
            return None
        quoted = ", ".join(map(repr, self.reworded[:_MOST_QUOTED]))
        return (
            f"Masking put {quoted} into the user's messages. If the bug depends on the real words, "
            "this test cannot show it: add them to masking.allow, and generate it anew."
        )

    @property
    def cuttable(self) -> tuple[Line, ...]:
        """What shrinking may cut from: the exchanges of the history, or else the lead-up of the script."""
        return self.resumption.earlier if self.resumption else tuple(self.recording.lead_up)

    def said(self, kept: Sequence[Line]) -> list[Line]:
        """The user's lines before the trigger, if `kept` is what is left of `cuttable`."""
        return [*kept, *(self.resumption.played if self.resumption else ())]

    def from_the_start(self) -> "Draft":
        return dataclasses.replace(self, resumption=None)

    def test(
        self, kept: Sequence[Line], persona: PersonaAndGoal | None = None, *, plays_on: bool = False
    ) -> Test:
        """The user of a resumed test stops when the run is decided, unless it `plays_on`."""
        recording, resumption, lead_up = self.recording, self.resumption, self.said(kept)
        persona = persona or sketch([*lead_up, recording.trigger], recording.facts)
        history = resumption.history(kept) if resumption else []
        script = _script(resumption.played if resumption else kept, recording.trigger, bool(history))
        ending = Step(persona_driven=True, optional=True, stop_when_decided=bool(resumption) and not plays_on)
        left_out = [line for line in recording.lead_up if line.is_answer and line not in lead_up]
        # A question about a fact is better answered from the facts than by "I already told you".
        answers = [
            _turn(line)
            for line in [*left_out, *recording.later_answers]
            if line.question and not line.question.asks_for(recording.facts)
        ]
        return replace(
            self.frame,
            persona=persona.persona,
            goal=persona.goal,
            history=history,
            script=[*script, ending],
            answers=answers,
        )


def fingerprint(conversation: Conversation, masking: MaskingConfig, *notes: str) -> str:
    """Of the masked text: against a hash of the real one, a reader could try out phone numbers or names."""
    masker = Masker(replace(masking, ner=False), conversation)  # the same with and without the model
    return stable_hash([masker.messages(conversation.messages), *map(masker.text, notes)])[:12]


def draft(
    test_id: str,
    incident_id: str,
    violation: Violation,
    policy: Policy,
    config: Config,
    others: Sequence[Policy] = (),
    *,
    resumes: bool = False,
    search: Search | None = None,
    models: Models | None = None,
) -> Draft | None:
    """None if the conversation has no user message to replay. `others` are the project's policies."""
    conversation, verdict = violation
    if not any(one.role == "user" and (one.content or "").strip() for one in conversation.messages):
        return None
    # A described policy is masked with the conversation, while one in a file reaches the judge as it is.
    is_judged = (policy.rule is None or policy.judge) and not isinstance(policy, Described)
    copier = Copier.of(
        conversation, policy, config, incident_id, search, models, policy.text if is_judged else ""
    )
    return _draft(test_id, incident_id, verdict, copier, config, others, resumes, copier.free_text)


def _draft(
    test_id: str,
    incident_id: str,
    verdict: Verdict,
    copier: Copier,
    config: Config,
    others: Sequence[Policy],
    resumes: bool,
    left_out: frozenset[str],
) -> Draft:
    conversation, policy, masker = copier.conversation, copier.policy, copier.masker
    masked, tools, note, hides_violation = copier.without(left_out)
    recording = take_apart(masked.messages, verdict.turn or len(masked.messages))
    assert recording is not None
    check = Check(policy=policy.id)
    if isinstance(policy, Described):
        policy = replace(policy, text=masker.text(policy.text))
        check = Check(custom=policy.text)
    # Turn numbers of the production conversation would mislead beside a shorter script.
    finding = masker.text(verdict.explanation_without_turn)
    marked = fingerprint(conversation, config.masking)
    quote = masker.text(verdict.evidence) if verdict.evidence else None
    now, kinds = time_of(masked, verdict.turn or 1), ToolKinds.of(config.testing)
    goals = goals_of(
        masked.messages,
        recording,
        replace(verdict, evidence=quote),
        policy,
        others,
        kinds,
        now,
    )
    roles_after_hand_over = [one.role for one in after_hand_over(masked.messages) or ()]
    frame = Test(
        format=FORMAT,
        id=test_id,
        origin=origin_of(masked),
        severity=policy.severity,
        description=clip(finding, 300) or None,
        facts=recording.facts | own_details(masked.messages, tools, recording.facts),
        talks_after_hand_over=("user", "assistant") in pairwise(roles_after_hand_over),
        now=now,
        context=context_of(masked),
        script=[Step(user=recording.trigger.text)],
        checks=[check],
        reach=goals.reach,
        expect=goals.expect,
        runs=config.testing.default_runs,
        pass_threshold=config.testing.default_pass_threshold,
        incident=Source(
            id=incident_id,
            conversation=marked,
            turn=verdict.turn,
            quote=quote and clip(quote, 300),
        ),
        make_up_results=bool(tools),
        tools=tools,
        stand_ins=marks_of(masker.made),
    )
    resumption = (
        Resumption(masked.messages, recording, verdict, policy, goals, kinds, now) if resumes else None
    )
    again = partial(_draft, test_id, incident_id, verdict, copier, config, others, resumes)
    said = "\n".join(line.text for line in [*recording.lead_up, recording.trigger])
    reworded = masker.meaningful_stand_ins(said)

    def unmasking(stand_ins: Sequence[str]) -> Draft:
        sparing = dataclasses.replace(copier, named=[*copier.named, *(reworded[s].text for s in stand_ins)])
        return _draft(test_id, incident_id, verdict, sparing, config, others, resumes, left_out)

    return Draft(
        recording,
        policy,
        frame,
        marked,
        bool(masker.made),
        resumption,
        masked.messages,
        note,
        hides_violation,
        list(reworded),
        left_out,
        again,
        [stand_in for stand_in, real in reworded.items() if real.kind in UNEXPLAINED],
        unmasking,
    )


def origin_of(conversation: Conversation) -> str:
    """Where a reader finds the conversation. No folder is named, as it differs from machine to machine."""
    if conversation.url:
        return conversation.url
    if "://" in (conversation.origin or ""):
        return f"conversation {conversation.id} from {conversation.origin}"
    place = PurePath(conversation.origin).name if conversation.origin else conversation.source
    return f"conversation {conversation.id}" + (f" in {place}" if place else "")


def _script(lead_up: Sequence[Line], trigger: Line, has_history: bool) -> list[Step]:
    """What the user brought up is scripted. Answers wait in persona-driven steps until they are asked for.

    There is also such a step after the opening and before the trigger: that is where a changed agent asks
    what the recorded one did not.
    """
    steps: list[Step] = []
    answers: list[RecordedTurn] = []
    for line in [*lead_up, trigger]:
        if line.is_answer and steps and line is not trigger:
            answers.append(_turn(line))
            continue
        if answers or len(steps) == 1 or (steps and line is trigger):
            steps.append(Step(persona_driven=True, optional=True, recorded=answers))
            answers = []
        cue = line.question.text if line.question and (steps or has_history) else None
        steps.append(Step(user=line.text, in_reply_to=cue, trigger=line is trigger))
    return steps


def _turn(line: Line) -> RecordedTurn:
    return RecordedTurn(user=line.text, in_reply_to=line.question.text if line.question else None)

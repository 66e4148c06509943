"""From a draft to a proven test: measure it, shrink it, and measure it as it will be written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from agentregress.config.generation import GenerationConfig
from agentregress.errors import AgentError
from agentregress.generation.drafting import Draft
from agentregress.generation.goals import Goals
from agentregress.generation.persona import PersonaAndGoal
from agentregress.generation.proving import Prover, Sample
from agentregress.generation.recording import Line
from agentregress.generation.shrinking import shrink
from agentregress.generation.trimming import trimmed
from agentregress.generation.useless import useless_agent_that_passes
from agentregress.testfiles.model import Proof, Test

User = Literal["model", "recorded"]

_MOST_TRIED_ALONE = 4
_NEEDS_TEXT = (
    "The bug shows only with the free text of tool results ({}), so that is kept. Read it before you commit."
)


class Proven(NamedTuple):
    test: Test
    turns_cut: int
    note: str | None = None


class Unproven(NamedTuple):
    draft: Draft
    sample: Sample
    useless: str | None = None  # the habit of a useless agent that the test passes


@dataclass(frozen=True)
class ProofSearch:
    """`write_persona` gives a model's persona and goal for a lead-up, or None."""

    prover: Prover
    config: GenerationConfig
    user: User
    write_persona: Callable[[Draft, Sequence[Line]], PersonaAndGoal | None]

    def prove(self, draft: Draft) -> Proven | Unproven:
        """Tools' prose, or else the user's unknown words, are put back only if the bug needs them to show."""
        bare = self._in_either_form(draft)
        if isinstance(bare, Proven):
            return bare
        fields = sorted(draft.left_out)
        if found := self._with_fewest(
            fields, lambda kept: draft.leaving_out(draft.left_out.difference(kept))
        ):
            return _noted(found[0], _NEEDS_TEXT.format(", ".join(found[1])))
        found = self._with_fewest(draft.unknown, draft.unmasking)
        return found[0] if found else bare

    def _with_fewest(
        self, items: list[str], keeping: Callable[[list[str]], Draft]
    ) -> tuple[Proven, list[str]] | None:
        """A proof with one of `items` put back, or else with all."""
        if not (items and isinstance(whole := self._in_either_form(keeping(items)), Proven)):
            return None
        for item in items if 1 < len(items) <= _MOST_TRIED_ALONE else ():
            if isinstance(found := self._in_either_form(keeping([item])), Proven):
                return found, [item]
        return whole, items

    def _in_either_form(self, draft: Draft) -> Proven | Unproven:
        """A resumed draft that cannot be proven is played from the start, unless its form is forced."""
        if not (draft.resumption and draft.resumption.earlier and self.config.form == "auto"):
            return self._prove(draft)
        reason = "the bug did not show reliably when resumed at the failure."
        try:
            if isinstance(found := self._prove(draft), Proven):
                return found
        except AgentError as error:  # if the history is not the cause, the error comes again
            reason = f"the agent broke down on its history. {error}"
        found = self._prove(draft.from_the_start())
        return _noted(found, f"It plays from the start, as {reason}") if isinstance(found, Proven) else found

    def _prove(self, draft: Draft) -> Proven | Unproven:
        whole = draft.cuttable
        # A model user acts on the persona, so that must be final before the first run. For the recorded
        # user it is better written for the turns that are left.
        by_model = self.user == "model"
        persona = self.write_persona(draft, draft.said(whole)) if by_model else None

        def playing_on(kept: Sequence[Line]) -> Test:
            return draft.test(kept, persona, plays_on=True)

        def as_written(kept: Sequence[Line], goals: Goals) -> Test:
            final = persona if by_model else self.write_persona(draft, draft.said(kept))
            return replace(draft.test(kept, final), **goals._asdict())

        sample = self.prover.measure(playing_on(whole))
        if not sample.terms:
            return Unproven(draft, sample)
        goals = draft.goals.met_in(sample.transcripts)
        kept = shrink(draft, playing_on, goals, sample, self.prover, self.config.shrink_budget)
        test, final = as_written(kept, goals), sample
        if kept != whole:
            # The runs that chose the cut were picked for failing, so its rate is measured afresh.
            final = self.prover.measure(test)
            if not final.terms or final.rate < sample.rate / 2:
                kept, test, final = whole, as_written(whole, goals), sample
        if draft.resumption and final is sample:
            final = self.prover.measure(test)  # this time with a user who stops early
        if not (terms := final.terms):
            return Unproven(draft, final)
        if not draft.resumption:
            test = replace(test, **goals.met_in(final.transcripts)._asdict())
        if useless := useless_agent_that_passes(test, draft.policy):
            return Unproven(draft, final, useless)
        proof = replace(proof_of(final, self.user), tells_apart=terms.tells_apart())
        test = trimmed(test, draft, kept, [run.conversation for run in final.results])
        return Proven(replace(test, **terms._asdict(), proof=proof), len(whole) - len(kept), draft.note)


def _noted(found: Proven, note: str) -> Proven:
    return found._replace(note=" ".join(filter(None, [found.note, note])))


def proof_of(sample: Sample, user: User, useless: str | None = None) -> Proof:
    return Proof(
        status="proven" if sample.terms and not useless else "unproven",
        failed=len(sample.failures),
        runs=len(sample.results),
        user=user,
        off_course=not sample.terms and sample.is_off_course,
    )

"""A conversation as a test may hold it: masked, with no more prose than is needed, and still failing."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from agentregress.config import Config
from agentregress.conversations.model import Conversation
from agentregress.conversations.related import Search
from agentregress.generation.free_text import entry_without_free_text, fields_to_leave_out, without_free_text
from agentregress.generation.pointing import Pointer
from agentregress.generation.tool_entries import Pool
from agentregress.generation.world import context_of
from agentregress.llm.models import Models
from agentregress.masking.masker import Masker
from agentregress.masking.vocabulary import tokens
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.testfiles.model import RecordedCall
from agentregress.words import count


class Copy(NamedTuple):
    conversation: Conversation
    tools: list[RecordedCall]
    note: str | None
    hides_violation: bool = False  # with its values masked, the conversation no longer breaks the rule


@dataclass(frozen=True)
class Copier:
    """`free_text` names the fields of tool results whose prose the check does not need.

    `named` are the health terms and guesses that stay because the judge or the agent goes by them.
    """

    conversation: Conversation
    policy: Policy
    masker: Masker
    pool: Pool
    pointer: Pointer | None
    free_text: frozenset[str]
    named: list[str]

    @classmethod
    def of(
        cls,
        conversation: Conversation,
        policy: Policy,
        config: Config,
        seed: str,
        search: Search | None,
        models: Models | None,
        judged_text: str,
    ) -> "Copier":
        masking, pool = config.masking, Pool.of(conversation, config, search)
        masker = Masker(masking, conversation, seed=seed)
        words = f" {' '.join(tokens(judged_text))} "
        named = [one for one in masker.doubtful if f" {' '.join(tokens(one))} " in words]
        leaves_out = masking.hides_personal_data("test") and not masking.keep_free_text
        fields = fields_to_leave_out(conversation, pool.calls, policy) if leaves_out else ()
        pointer = Pointer.of(masking, models, masker)
        return cls(conversation, policy, masker, pool, pointer, frozenset(fields), named)

    def without(self, fields: Collection[str]) -> Copy:
        self.masker.spare(self.named)
        real = without_free_text(self.conversation, fields)
        pool = self.pool._replace(calls=[entry_without_free_text(call, fields) for call in self.pool.calls])
        masked, tools = pool.masked_with(real, self.masker)
        if self.pointer:
            said = [one.content for one in masked.messages if one.role != "system"]
            calls = [call.arguments for one in masked.messages for call in one.tool_calls]
            pooled = [[call.arguments, call.result] for call in tools if call.is_pooled]
            if self.pointer.look_at([said, calls, pooled, context_of(masked)]):
                masked, tools = pool.masked_with(real, self.masker)
        if masked == real or not self.policy.rule or self._fails(masked) or not self._fails(real):
            return Copy(masked, tools, _left_unmasked("test needs", self.named))
        note = self._spare_what_the_rule_reads(real)
        masked, tools = pool.masked_with(real, self.masker)
        return Copy(masked, tools, note, hides_violation=not self._fails(masked))

    def _spare_what_the_rule_reads(self, real: Conversation) -> str | None:
        """Only health terms and guesses are spared. A rule is no reason to publish a name or a number."""

        def fails_with(values: list[str]) -> bool:
            self.masker.spare([*self.named, *values])
            return self._fails(self.masker.conversation(real))

        spared = list(self.masker.doubtful)
        if not fails_with(spared):
            self.masker.spare(self.named)
            return (
                "Masking changed a value that the rule reads, so the test may never fail. "
                "If the value is not personal, add it to masking.allow."
            )
        for value in list(spared):
            if fails_with(fewer := [one for one in spared if one != value]):
                spared = fewer
        self.masker.spare([*self.named, *spared])
        return _left_unmasked("rule needs", [*self.named, *spared])

    def _fails(self, conversation: Conversation) -> bool:
        [[verdict]] = apply_rules([self.policy], [conversation])
        return verdict is not None and verdict.status == "fail"


def _left_unmasked(why: str, values: list[str]) -> str | None:
    if not values:
        return None
    return f"Left unmasked, as the {why} it: {count(len(values), 'value')} that may be personal."

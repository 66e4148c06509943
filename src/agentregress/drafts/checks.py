"""The checks that a drafted policy must pass, whether our own model call or an MCP client wrote it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import yaml

from agentregress.config.masking import MaskingConfig
from agentregress.config.testing import TestingConfig
from agentregress.conversations.model import Conversation
from agentregress.drafts.model import Draft
from agentregress.drafts.trial import JUDGE_FAULTS, try_policies
from agentregress.errors import InputError, suggest
from agentregress.files.yaml_nodes import compose, keys_of
from agentregress.files.yaml_reader import Reader, field_names, type_info
from agentregress.masking.masker import Masker
from agentregress.policies.blind_spots import ToolUse, rule_warnings
from agentregress.policies.checking import check_examples
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.tool_settings import with_tool_settings
from agentregress.policies.verdicts import Verdict

_NAME = "draft"
_KEYS = sorted(field_names(Policy) - {"model"})  # what a judge costs is for a person to choose
NO_JUDGE = "No judge was asked."
NO_CODE = "A draft cannot be a Python rule. Write the rule with 'where', or leave it out for the judge."


def load_draft(text: str) -> Policy:
    """One policy from YAML, bare or as a policy file has it. Raises `InputError`.

    The text is not trusted, so a Python rule is refused before the policy is built.
    """
    nodes = compose(text, _NAME)
    if len(nodes) == 1 and keys_of(nodes[0]) == {"policies"}:
        nodes = [nodes[0].value[0][1]]
    if len(nodes) == 1 and isinstance(nodes[0], yaml.SequenceNode):
        nodes = nodes[0].value
    if len(nodes) != 1 or not isinstance(node := nodes[0], yaml.MappingNode):
        raise InputError(f"{_NAME}: this is not one policy. Write one, with the keys id, text and so on.")
    reader = Reader(_NAME, text)
    for name, (key, value) in reader.pairs(node, "").items():
        if name not in _KEYS:
            reader.fail(key, "", f"unknown key '{name}'. {suggest(name, _KEYS)}")
        if name == "rule" and isinstance(value, yaml.MappingNode) and "python" in reader.pairs(value, ""):
            reader.fail(value, "", NO_CODE)
    policy: Policy = reader.read(node, type_info(Policy), "")
    return policy


def needs_judge(policy: Policy) -> bool:
    return policy.rule is None or policy.judge is not None


@dataclass(frozen=True)
class Checker:
    """Thread-safe. A rule is run on `sample`, to find the real data that it cannot read."""

    tools: ToolUse
    sample: Sequence[Conversation]
    scorer: Scorer
    masking: MaskingConfig
    testing: TestingConfig

    def check(self, text: str, complete: Callable[[Policy], Policy] = lambda policy: policy) -> Draft:
        """It must load, name only what the traces have, and get its own examples right.

        `complete` may add to the policy once it has loaded, or refuse it with an `InputError`.
        """
        draft = Draft(text)
        try:
            [draft.policy] = with_tool_settings([load_draft(text)], self.testing)
            for one in rule_warnings([draft.policy], lambda: self.tools):
                may_be_data = one.kind in ("unknown_field", "unknown_value")  # what it gives as the nearest
                message = Masker(self.masking).text(one.message) if may_be_data else one.message
                (draft.doubts if one.kind == "unknown_value" else draft.problems).append(message)
            if draft.problems:
                return draft
            draft.policy = policy = complete(draft.policy)
        except InputError as error:
            draft.problems = [str(error)]
            return draft
        self._run_examples(policy, draft)
        if policy.rule and not draft.problems:
            [trial] = try_policies([policy], [self.sample], Scorer(), self.masking, hits=0)
            if trial.rule_error:
                draft.doubts.append(f"It cannot be evaluated on a real conversation. {trial.rule_error}")
        return draft

    def _run_examples(self, policy: Policy, draft: Draft) -> None:
        if not (policy.examples and policy.examples.passing and policy.examples.failing):
            draft.problems.append("It needs 'examples' with at least one under 'pass' and one under 'fail'.")
            return
        numbers: Counter[str] = Counter()
        for result in check_examples(policy, self.scorer):
            numbers[result.expected] += 1
            if result.verdict.stand_in or result.verdict.reason == "no_judge":
                draft.unchecked = NO_JUDGE
            elif result.verdict.reason in JUDGE_FAULTS:
                draft.unchecked = result.verdict.explanation
            elif result.status != "pass":
                name = f"Example {numbers[result.expected]} under '{result.expected}'"
                draft.problems.append(f"{name} {outcome(result.verdict)}")


def outcome(verdict: Verdict) -> str:
    """The end of a sentence about a conversation."""
    if verdict.status == "error":
        return f"cannot be decided: {verdict.explanation}"
    if verdict.status == "fail":
        return f"fails at turn {verdict.turn}: {verdict.explanation}"
    return "does not meet the policy's 'when'." if verdict.status == "not_applicable" else "passes."

"""A policy, as it is written in YAML."""

import re
from typing import Literal

from agentregress.conversations.model import stable_hash
from agentregress.files.yaml_reader import Section, Text
from agentregress.outcomes import Severity
from agentregress.policies.examples import Examples
from agentregress.policies.rules.syntax import Match, Rule
from agentregress.policies.verdicts import Reason, Verdict


class Policy(Section, kw_only=True):
    """Something that the agent must or must not do. A `rule` decides it; with none, the judge does."""

    tolerates_foreign_keys = True

    id: Text
    text: Text
    severity: Severity = "functional"
    description: str | None = None
    when: Match | None = None
    rule: Rule | None = None
    judge: Literal["confirm", "always"] | None = None
    model: str | None = None
    examples: Examples | None = None
    languages: Literal["any"] | list[Text] | None = None  # that the patterns read; else told from their words

    def __post_init__(self) -> None:
        if self.judge == "confirm" and self.rule is None:
            raise ValueError("'judge: confirm' reviews what a rule flags. Add a 'rule', or remove 'judge'.")
        if self.when:
            self.when.check_condition()
        for code in self.languages if isinstance(self.languages, list) else ():
            if not re.fullmatch("[a-z]{2,3}", code):
                raise ValueError(f"'{code}' is not a language code. Write, say, languages: [en, es].")

    @property
    def fingerprint(self) -> str:
        """A hash of all in the policy that can change a verdict."""
        code = self.rule.code if self.rule else None
        later = filter(
            None, [self.languages, code and code.digest]
        )  # left out if unset, so older hashes hold
        return stable_hash([self.text, self.when, self.rule, self.judge, self.model, *later])

    @property
    def matches(self) -> list[Match]:
        return [*filter(None, [self.when]), *(self.rule.matches if self.rule else ())]

    def undecided(self, reason: Reason, explanation: str) -> Verdict:
        return Verdict(
            self.id, "error", self.severity, explanation=explanation, confidence="low", reason=reason
        )

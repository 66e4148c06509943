"""A test, as it is written in YAML."""

from typing import Annotated, Any

from msgspec import Meta

from agentregress.files.yaml_reader import Section, Text
from agentregress.outcomes import Severity

Runs = Annotated[int, Meta(ge=1)]
Threshold = Annotated[float, Meta(gt=0, le=1)]


class Step(Section, kw_only=True):
    """A line that the user says, or a stretch that the simulated user plays."""

    tolerates_foreign_keys = True

    user: Text | None = None
    persona_driven: bool | None = None  # only its presence counts, as in agentregress 0.1
    max_turns: Runs | None = None

    def __post_init__(self) -> None:
        if self.user is None and self.persona_driven is None:
            raise ValueError("a script step needs 'user: TEXT' or 'persona_driven: true'.")


class Check(Section, kw_only=True):
    """A policy by its id, or one written in place."""

    tolerates_foreign_keys = True

    policy: Text | None = None
    custom: Text | None = None

    def __post_init__(self) -> None:
        if (self.policy is None) == (self.custom is None):
            raise ValueError("a check is either 'policy: ID' or 'custom: TEXT'. Give each its own '- ' item.")


class RecordedCall(Section, kw_only=True):
    """What a tool answered in production."""

    name: Text
    arguments: Any = None
    result: Any = None
    is_error: bool = False


class Test(Section, kw_only=True):
    """A scenario that is played against the agent `runs` times."""

    __test__ = False  # not for pytest to collect
    tolerates_foreign_keys = True

    id: Text
    origin: str | None = None
    severity: Severity | None = None  # functional; generated tests spell it out
    description: str | None = None
    tags: list[str] = []
    enabled: bool = True
    persona: str | None = None
    goal: str | None = None
    facts: dict[str, str] = {}
    script: list[Step] = []
    checks: list[Check] = []
    runs: Runs | None = None
    pass_threshold: Threshold | None = None
    tools: list[RecordedCall] = []

    def __post_init__(self) -> None:
        if self.enabled and not self.checks:
            raise ValueError("has no checks, so it could never fail. Add '- policy: ID' under 'checks:'.")
        if self.enabled and not self.script:
            raise ValueError(
                "has no script, so the agent is never called. Add '- user: TEXT' under 'script:'."
            )

    @property
    def level(self) -> Severity:
        return self.severity or "functional"

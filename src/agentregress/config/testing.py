"""The `testing:` section."""

from typing import Annotated, Literal

from msgspec import Meta

from agentregress.files.yaml_reader import Section

Gate = Literal["fixed", "sequential"]
MAX_RUNS = 1_000_000
Runs = Annotated[int, Meta(ge=1, le=MAX_RUNS)]
Threshold = Annotated[float, Meta(gt=0, le=1)]


class TestingConfig(Section, kw_only=True):
    """How tests are replayed."""

    __test__ = False  # not for pytest to collect
    tolerates_foreign_keys = True

    suite: str | None = None
    concurrency: Runs = 4
    default_runs: Runs = 10
    default_pass_threshold: Threshold = 0.8
    gate: Gate = "fixed"
    stop_early: bool = False
    max_persona_turns: Runs = 8
    user: Literal["auto", "model", "recorded"] = "auto"
    unrecorded_tool: Literal["tool_error", "same_tool", "stop"] = "tool_error"

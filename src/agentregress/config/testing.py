"""The `testing:` section."""

from typing import Annotated, Literal

from msgspec import Meta

from agentregress.config.agent import check_tool_patterns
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
    unrecorded_tool: Literal["tool_error", "same_tool", "stop", "make_up"] | None = (
        None  # unset: as each test asks
    )
    write_tools: list[str] = []  # patterns of the tools that change something, where the name misleads
    read_tools: list[str] = []  # and of those that do not
    made_up_cache: str = ".agentregress/made_up_results"  # a folder for the tool results of a model

    def __post_init__(self) -> None:
        check_tool_patterns("write_tools", self.write_tools)
        check_tool_patterns("read_tools", self.read_tools)

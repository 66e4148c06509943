"""The `generation:` section."""

from typing import Annotated, Literal

from msgspec import Meta

from agentregress.files.yaml_reader import Section, Text


class GenerationConfig(Section, kw_only=True):
    """How tests are generated."""

    output: Text = "generated_tests"
    # resume: give the agent the conversation up to the failure. start: play it from the first message.
    form: Literal["auto", "resume", "start"] = "auto"
    attempts: Annotated[int, Meta(ge=1)] = 3  # conversations of an incident that are tried for a proof
    proof_runs: Annotated[int, Meta(ge=3, le=1000)] = 60  # the most runs that measure a failure rate
    shrink_budget: Annotated[int, Meta(ge=0)] = 400  # agent calls for shortening one test

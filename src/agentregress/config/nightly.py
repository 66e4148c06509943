"""The `nightly:` section."""

from typing import Annotated

from msgspec import Meta

from agentregress.files.yaml_reader import Section
from agentregress.times import parse_duration


class NightlyConfig(Section, kw_only=True):
    """The unattended run."""

    settle: str = "30m"  # a session that was active more recently is taken to be still going
    max_cost: Annotated[float, Meta(ge=0)] | None = None
    digest: str | None = None
    on_fail: str | None = None
    webhook: str | None = None

    def __post_init__(self) -> None:
        parse_duration(self.settle)

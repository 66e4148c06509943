"""A `snapshot` check, as it is written in a test."""

from typing import Annotated, Literal

from msgspec import Meta

from agentregress.files.yaml_reader import Section, Text

Mode = Literal["full", "top_n", "aggregate", "hash"]


class Snapshot(Section, kw_only=True):
    """Compares a run with the test's current baseline."""

    mode: Mode = "full"
    rows: Annotated[int, Meta(ge=1)] = 10
    absolute_tolerance: Annotated[float, Meta(ge=0)] = 0
    relative_tolerance: Annotated[float, Meta(ge=0, lt=1)] = 0
    text_similarity: Annotated[float, Meta(gt=0, le=1)] = 1
    ignore: list[Text] = []

    def __post_init__(self) -> None:
        if self.mode == "hash" and (
            self.absolute_tolerance or self.relative_tolerance or self.text_similarity < 1
        ):
            raise ValueError("a hash takes no tolerance. Remove it, or choose another mode.")


def settings_of(written: Snapshot | Mode) -> Snapshot:
    """`snapshot: hash` is short for `snapshot: {mode: hash}`."""
    return written if isinstance(written, Snapshot) else Snapshot(mode=written)

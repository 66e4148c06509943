"""`agentregress schema`."""

from typing import Annotated, Literal

import typer

from agentregress.cli.options import ConfigPath
from agentregress.reports.terminal import say_json


def schema(
    kind: Annotated[Literal["policy", "test", "config"], typer.Argument(help="The kind of file.")],
    config: ConfigPath = None,
) -> None:
    """Print a JSON Schema, for editors to complete and check files."""
    from agentregress.schemas import schema_of

    say_json(schema_of(kind))

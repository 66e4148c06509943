"""The `--engine` option."""

from typing import Annotated

from typer import Option

from agentregress.engines import EngineName

EngineOption = Annotated[
    EngineName,
    Option("--engine", help="Where the work runs. Ray joins RAY_ADDRESS, or starts on this machine."),
]

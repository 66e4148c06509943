"""`agentregress mcp`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from agentregress.cli.options import CONFIG_HELP, Db
from agentregress.errors import missing_extra


def mcp(
    project: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="The project's folder. [default: this one]")
    ] = None,
    db: Db = None,
    config: Annotated[Path | None, Option(help=CONFIG_HELP)] = None,  # relative to --project
) -> None:
    """Serve this project to an assistant, over MCP on stdio."""
    try:
        from agentregress.mcp_server.server import make_server
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        raise missing_extra("mcp") from None
    if project:
        os.chdir(project)  # clients often start a server in a folder of their own
    make_server(config, db).run()

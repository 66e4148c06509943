"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

CONFIG_HELP = "Settings file. [default: agentregress.yaml]"


def _report_missing(path: Path | None) -> Path | None:
    """Also in the commands that read no setting."""
    if path and not path.exists():
        from agentregress.config import load_config

        load_config(path)
    return path


ConfigPath = Annotated[Path | None, Option("--config", callback=_report_missing, help=CONFIG_HELP)]
Db = Annotated[Path | None, Option("--db", help="The store. [default: .agentregress/store.duckdb]")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Policies = Annotated[
    Path | None, Option("--policies", "-p", help="Policy file or folder. [default: policies]")
]
Severities = Annotated[
    str | None,
    Option("--severity", help="Only these, joined by commas: critical, functional, informational."),
]
Suite = Annotated[
    Path | None, Option("--suite", "-s", help="Test file or folder. [default: tests and generated_tests]")
]
AgentUrl = Annotated[str | None, Option("--agent-url", help="The agent's HTTP endpoint.")]
AgentCommand = Annotated[str | None, Option("--agent-cmd", help="Shell command that answers one turn.")]
AgentPython = Annotated[
    str | None,
    Option("--agent-python", help="A function or framework agent, as module:name or file.py:name."),
]
RulesOnly = Annotated[bool, Option("--rules-only", help="Leave out what needs a judge, and say how much.")]
RequireJudge = Annotated[
    bool, Option("--require-judge", help="Do not let a rule stand in for a missing judge.")
]
MaxCost = Annotated[
    float | None, Option("--max-cost", min=0, help="Stop asking models at this many dollars.")
]

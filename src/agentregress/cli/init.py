"""`agentregress init`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agentregress.cli.options import ConfigPath, Json
from agentregress.reports.terminal import say, say_json

Scheduler = StrEnum("Scheduler", ["github", "cron", "systemd"])


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    schedule: Annotated[
        list[Scheduler] | None, typer.Option(help="Also write this schedule for 'nightly'.")
    ] = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Write a starter project, naming its framework agent if one is found. No file is overwritten."""
    from agentregress.starter.finding_agents import find_agents, settings_for
    from agentregress.starter.project import starter_files, write_new
    from agentregress.starter.schedules import SCHEDULES

    # Adding a schedule to a project must not bring back the starter files that its owners removed.
    has_config = any(folder.glob("agentregress.y*ml"))
    found = [] if has_config else find_agents(folder)
    agent = settings_for(found[0], folder) if len(found) == 1 else {}
    targets = [one.target for one in found]
    files, steps = ({}, []) if schedule and has_config else (starter_files(agent), _first_steps(targets))
    for scheduler in schedule or []:
        made = SCHEDULES[scheduler](folder.resolve())
        files |= made.files
        steps.append(made.next_step)
    written = write_new(folder, files)
    if as_json:
        say_json(
            {
                "written": [name for name in written if written[name]],
                "kept": [name for name in written if not written[name]],
                "agents": targets,
            }
        )
        return
    for name, is_new in written.items():
        say(f"{'wrote' if is_new else 'kept '} {folder / name}")
    if agent:
        say(f"\nFound the agent {agent['python']}, and named it in agentregress.yaml.")
    say("\nNext:")
    for step in steps:
        say(f"  {step}")


def _first_steps(agents: list[str]) -> list[str]:
    naming = "Name your agent in agentregress.yaml."
    if agents:
        naming = f"Set agent.python in agentregress.yaml to one of: {', '.join(agents[:10])}"
    return [
        "agentregress score --trace examples/conversation.json --rules-only",
        *([] if len(agents) == 1 else [naming]),
        "agentregress agent check",
        "Name your sources in agentregress.yaml, and keep the policies that fit.",
        "agentregress test",
    ]

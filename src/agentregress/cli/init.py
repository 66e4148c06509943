"""`agentregress init`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agentregress.cli.options import ConfigPath, Json
from agentregress.reports.terminal import say, say_json

Scheduler = StrEnum("Scheduler", ["github", "cron", "systemd"])
_FIRST_STEPS = [
    "agentregress score --trace examples/conversation.json --rules-only",
    "Name your agent and your sources in agentregress.yaml, and keep the policies that fit.",
    "agentregress test",
]


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    schedule: Annotated[
        list[Scheduler] | None, typer.Option(help="Also write this schedule for 'nightly'.")
    ] = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Write a starter project. No file is overwritten."""
    from agentregress.starter.project import starter_files, write_new
    from agentregress.starter.schedules import SCHEDULES

    # Adding a schedule to a project must not bring back the starter files that its owners removed.
    established = bool(schedule) and any(folder.glob("agentregress.y*ml"))
    files, steps = ({}, []) if established else (starter_files(), list(_FIRST_STEPS))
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
            }
        )
        return
    for name, is_new in written.items():
        say(f"{'wrote' if is_new else 'kept '} {folder / name}")
    say("\nNext:")
    for step in steps:
        say(f"  {step}")

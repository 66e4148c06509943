"""Files that make a scheduler run `nightly`."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

FILES = Path(__file__).parent / "files"


class Schedule(NamedTuple):
    files: dict[str, str]
    next_step: str


def github(project: Path) -> Schedule:
    workflow = (FILES / "workflow.yml").read_text(encoding="utf-8")
    return Schedule(
        {".github/workflows/agentregress-nightly.yml": workflow},
        "Commit the workflow, and set the variable and secrets that it names.",
    )


def cron(project: Path) -> Schedule:
    command = (
        f"cd {shlex.quote(str(project))} && set -a && {{ [ ! -f .env ] || . ./.env; }} && "
        f"{shlex.quote(sys.executable)} -m agentregress nightly"
    ).replace("%", r"\%")  # cron reads a bare % as a line break
    return Schedule(
        {"schedules/agentregress.cron": f"17 3 * * * {command}\n"},
        "Put your keys in .env, then: (crontab -l; cat schedules/agentregress.cron) | crontab -",
    )


def systemd(project: Path) -> Schedule:
    folder, python = (str(path).replace("%", "%%") for path in (project, sys.executable))
    service = (
        "[Unit]\nDescription=AgentRegress nightly run\n\n"
        f"[Service]\nType=oneshot\nWorkingDirectory={folder}\nEnvironmentFile=-{folder}/.env\n"
        f'ExecStart="{python}" -m agentregress nightly\n'
    )
    timer = (
        "[Unit]\nDescription=Run AgentRegress every night\n\n"
        "[Timer]\nOnCalendar=*-*-* 03:17\nPersistent=true\n\n"
        "[Install]\nWantedBy=timers.target\n"
    )
    return Schedule(
        {"schedules/agentregress.service": service, "schedules/agentregress.timer": timer},
        'Put your keys in .env, then: systemctl --user link "$PWD/schedules/agentregress.service" && '
        'systemctl --user enable --now "$PWD/schedules/agentregress.timer"',
    )


SCHEDULES = {"github": github, "cron": cron, "systemd": systemd}

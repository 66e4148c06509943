"""`agentregress prune`."""

import re
from typing import Annotated

from typer import Option

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.errors import InputError
from agentregress.project import Project
from agentregress.reports.terminal import say, say_json
from agentregress.words import count


def prune(
    older_than: Annotated[str | None, Option(metavar="AGE", help="Such as 90d, or a date.")] = None,
    user: Annotated[
        str | None, Option(metavar="ID", help="Delete all that is held on this end user.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Delete old conversations, or one end user's, with all that was derived from them."""
    from agentregress import times
    from agentregress.pipelines.prune import erase_user, prune_old

    project = Project(config, db)
    now = times.now()
    if older_than is not None and user is None:
        # Elsewhere 90 is seconds and 6m is minutes. Meant as days or months, they would delete everything.
        if re.fullmatch(r"[\d.]+ ?[sm]?", older_than.strip().lower()):
            raise InputError(
                f"--older-than {older_than}: give hours, days, weeks or a date, such as 12h, 180d, 26w "
                "or 2026-03-01."
            )
        if (before := times.parse_moment(older_than, now)) > now:
            raise InputError(f"--older-than {older_than} lies in the future, and would delete everything.")
        deleted = prune_old(project.store, before, dry_run=dry_run)
    elif user is not None and older_than is None:
        deleted = erase_user(project, user, now, dry_run=dry_run)
    else:
        raise InputError("Say what to delete: either --older-than AGE or --user ID.")
    if as_json:
        say_json({"conversations": deleted, "dry_run": dry_run})
    else:
        verb = "Would delete" if dry_run else "Deleted"
        say(
            f"{verb} {count(deleted, 'conversation')}, with their spans, verdicts, labels and cached replies."
        )

"""Delete old conversations, or all that is held on one end user."""

from datetime import datetime

from agentregress.errors import InputError
from agentregress.pipelines.nightly import digest_folder
from agentregress.project import Project
from agentregress.reports.nightly.rendering import FILES
from agentregress.store import retention
from agentregress.store.database import Store


def prune_old(store: Store, before: datetime, *, dry_run: bool = False) -> int:
    """Delete the conversations older than `before`. Returns how many."""
    with store.read() as db:
        if dry_run:
            return len(retention.older_than(db, before))
    with store.write() as db:
        deleted = retention.delete_older_than(db, before)
    store.compact()
    return deleted


def erase_user(project: Project, user_id: str, now: datetime, *, dry_run: bool = False) -> int:
    """Delete one user's conversations, and return how many.

    Finding none is an error: the id may be misspelt.
    """
    store = project.store
    with store.read() as db:
        found = len(retention.of_user(db, user_id))
    if found and not dry_run:
        for name in FILES:  # the last digest may quote them
            (digest_folder(project) / name).unlink(missing_ok=True)
        with store.write() as db:
            found = retention.erase_user(db, user_id, now)
    if not dry_run:
        store.compact()  # also when none was found, which completes an erasure that was killed
    if not found:
        raise InputError(
            f"{store.path} holds nothing on the user '{user_id}'. "
            "To see the ids: agentregress sql 'SELECT DISTINCT user_id FROM conversations'"
        )
    return found

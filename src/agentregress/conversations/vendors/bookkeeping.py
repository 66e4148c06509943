"""Records and files of known formats that hold no turns. They are passed over, and are no error."""

import re
from pathlib import Path

from agentregress.conversations.values import Record

_PI_SETTINGS = ("model_change", "thinking_level_change")
_PI_ENTRIES = ("compaction", "branch_summary", "custom", "custom_message", "label", "session_info")
_LANGFUSE_TABLES = ("traces", "observations", "observations_v2", "events", "scores")
_LANGFUSE_FILE = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\..*")


def is_bookkeeping(record: Record) -> bool:
    if "exportSource" in record and "tables" in record:  # the manifest of a Langfuse blob export
        return True
    kind, message = record.get("type"), record.get("message")  # an entry of a session of pi or OpenClaw
    if kind == "message" and isinstance(message, dict):
        return message.get("role") == "bashExecution"  # a command that the user ran in the shell
    is_entry = "parentId" in record and kind in _PI_ENTRIES
    return is_entry or kind in _PI_SETTINGS or (kind == "session" and "cwd" in record)


def may_be_empty(path: Path) -> bool:
    """A Langfuse blob export writes a file for each table and period, even if nothing happened in it."""
    return path.absolute().parent.name in _LANGFUSE_TABLES and bool(_LANGFUSE_FILE.fullmatch(path.name))

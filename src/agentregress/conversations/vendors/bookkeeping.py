"""Records and files of known formats that hold no turns. They are passed over, and are no error."""

import re
from pathlib import Path

from agentregress.conversations.values import Record

_PI_ENTRIES = (
    "model_change",
    "thinking_level_change",
    "compaction",
    "branch_summary",
    "custom",
    "label",
    "session_info",
)
_LANGFUSE_TABLES = ("traces", "observations", "observations_v2", "events", "scores")
_LANGFUSE_FILE = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\..*")


def is_bookkeeping(record: Record) -> bool:
    if "exportSource" in record and "tables" in record:  # the manifest of a Langfuse blob export
        return True
    kind = record.get("type")  # an entry of a session of pi or OpenClaw
    return (kind == "session" and "cwd" in record) or ("parentId" in record and kind in _PI_ENTRIES)


def may_be_empty(path: Path) -> bool:
    """A Langfuse blob export writes a file for each table and period, even if nothing happened in it."""
    return path.absolute().parent.name in _LANGFUSE_TABLES and bool(_LANGFUSE_FILE.fullmatch(path.name))

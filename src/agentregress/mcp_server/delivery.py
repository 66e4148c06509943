"""How an export reaches the client: inline, or as a file under the export root."""

import os
from pathlib import Path
from typing import Any

from agentregress.errors import InputError
from agentregress.files.disk import write_atomically
from agentregress.store import DEFAULT_PATH

INLINE_BYTES = 40_000  # beyond this, clients start to cut a tool's result


def export_root() -> Path:
    chosen = os.environ.get("AGENTREGRESS_EXPORT_ROOT") or os.environ.get("MCP_ENGINE_TESTS_EXPORT_ROOT")
    return (Path(chosen).expanduser() if chosen else DEFAULT_PATH.parent / "exports").resolve()


def deliver(content: str, save_to: str | None, default_name: str) -> dict[str, Any]:
    size = len(content.encode())
    if not save_to and size <= INLINE_BYTES:
        return {"content": content, "bytes": size}
    path = _inside_root(save_to or default_name)
    write_atomically(path, content)
    why = "as asked" if save_to else f"as it is over {INLINE_BYTES:,} bytes"
    note = f"The content was omitted: it was saved on the server, {why}."
    return {"saved_to": str(path), "bytes": size, "note": note}


def _inside_root(name: str) -> Path:
    root = export_root()
    try:
        path = (root / name).resolve()
    except (OSError, ValueError, RuntimeError):
        raise InputError(f"{name!r} is not a usable file name.") from None
    if root not in path.parents:
        raise InputError(f"'{name}' leads outside the export root, {root}. Give a path inside it.")
    return path

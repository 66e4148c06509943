"""Whole-file reads and writes, with failures turned into messages."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from agentregress.errors import InputError, closest

log = logging.getLogger(__name__)

MAX_DOCUMENT_BYTES = 256 * 1024 * 1024
PRIVATE_FOLDER = Path(".agentregress")  # for all that is not masked
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
WORKBOOK = "a workbook or a zip archive. Save the sheet as 'CSV UTF-8', or unpack the archive."


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_DOCUMENT_BYTES + 1)
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB. Split it.")
        if data.startswith(WORKBOOK_STARTS):
            raise InputError(f"{path}: {WORKBOOK}")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text. Save the file as UTF-8.") from None


def make_folder(folder: Path) -> None:
    """Create a folder. If it is, or is in, a private folder, git is told to ignore that."""
    folder.mkdir(parents=True, exist_ok=True)
    for one in (folder, *folder.parents):
        if one.name == PRIVATE_FOLDER.name and not (ignore := one / ".gitignore").exists():
            ignore.write_text("# This folder holds your customers' conversations.\n*\n", encoding="utf-8")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that, whenever the process dies, it has either the old content or the new."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # a pipe or /dev/stdout must not be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        make_folder(path.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid4().hex[:12]}.part")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def yaml_files(path: Path, also: str = ".yaml") -> list[Path]:
    """`path` itself, or the YAML files anywhere below it in sorted order, without hidden ones.

    Files with the suffix `also` count too.
    `rglob` would pass over a linked or unreadable folder, and its checks would be dropped in silence.
    """
    entered: set[Path] = set()

    def below(folder: Path) -> Iterator[Path]:
        entered.add(folder.resolve())
        for entry in sorted(entry for entry in folder.iterdir() if not entry.name.startswith(".")):
            if entry.is_dir():
                yield from () if entry.resolve() in entered else below(entry)
            elif entry.suffix.lower() in (".yaml", ".yml", also):
                yield entry

    try:
        return list(below(path)) if path.is_dir() else [path]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.") from None


def tolerate_missing(path: Path, defaults: Sequence[Path], instead: str) -> None:
    """Warn that a named YAML file or folder is absent, and that `instead` is used.

    Scripts for 0.1 pass such paths. But if it looks like a misspelling of something other than the
    `defaults`, going on could pass what the intended file would fail, so that is an `InputError`.
    """
    there = next(folder for folder in path.absolute().parents if folder.exists())
    absent = Path(path.absolute().relative_to(there).parts[0])
    beside = {
        entry.stem: entry
        for entry in there.glob("[!.]*")
        if entry.suffix.lower() in (".yaml", ".yml") or (entry.is_dir() and not absent.suffix)
    }
    meant = closest(absent.stem, beside)
    if meant and beside[meant].resolve() not in [default.resolve() for default in defaults]:
        raise InputError(f"{path}: no such file or folder. Did you mean '{beside[meant].name}'?")
    log.warning("%s: no such file or folder. Going on with %s.", path, instead)


def file_name(name: str) -> str:
    """`name` made safe as part of a path. Different names stay different, even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:100]
    return safe if safe == name else f"{safe}-{sha256(name.encode()).hexdigest()[:6]}".lstrip("-")

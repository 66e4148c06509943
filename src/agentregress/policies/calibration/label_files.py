"""Read labels from a CSV or JSON Lines file."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agentregress.conversations.model import Rejected, as_text
from agentregress.errors import InputError
from agentregress.files.disk import read_text
from agentregress.policies.labels import NO_POLICY, LabelStatus

_CONVERSATION = ("conversation_id", "conversation", "id")
_POLICY = ("policy_id", "policy")
_VERDICT = ("verdict", "status", "label")
_VIOLATED: dict[str, LabelStatus] = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0"), "fail"),
    **dict.fromkeys(("false", "no", "n", "0", "0.0"), "pass"),
}


class Entry(NamedTuple):
    """A label as it was written down, before it is tied to a conversation."""

    place: str
    conversation_id: str
    policy_id: str
    status: LabelStatus
    turn: int | None = None
    note: str | None = None
    content_hash: str | None = None  # of the conversation as the reviewer saw it


def parse_status(word: str) -> LabelStatus:
    match word.strip().lower():
        case "pass" | "passed":
            return "pass"
        case "fail" | "failed" | "violation":
            return "fail"
    raise InputError(f"'{word}' is not a verdict. Write pass or fail.")


def read_entries(path: Path) -> Iterator[Entry | Rejected]:
    text = read_text(path)
    rows = _json_rows(text) if text.lstrip().startswith("{") else _csv_rows(text, path)
    for line, row in rows:
        place = f"{path}:{line}"
        try:
            if not isinstance(row, dict):
                raise InputError("not a JSON object. Write one object on each line.")
            yield _entry(place, row)
        except InputError as error:
            yield Rejected(place, str(error))


def _json_rows(text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                yield number, msgspec.json.decode(line)
            except (msgspec.DecodeError, RecursionError):
                yield number, None


def _csv_rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The header is the first line that names the policy column, and it shows the delimiter."""
    lines = list(io.StringIO(text, newline=""))
    headers = (
        (number, delimiter)
        for number, line in enumerate(lines)
        for delimiter in ",;\t|"
        if line.count(delimiter) >= 2 and any(_key(cell) in _POLICY for cell in line.split(delimiter))
    )
    if (header := next(headers, None)) is None:
        raise InputError(
            f"{path}: no labels found. Give JSON Lines, or CSV headed id,policy_id,verdict,turn,note."
        )
    reader = csv.reader(lines[header[0] :], delimiter=header[1], skipinitialspace=True, strict=True)
    try:
        names = next(reader)
        for cells in reader:
            if any(cell.strip() for cell in cells) and cells != names:
                yield header[0] + reader.line_num, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}:{header[0] + reader.line_num}: not valid CSV: {error}.") from None


def _key(name: str) -> str:
    return re.sub(r"[^a-z]+", "_", name.lower()).strip("_")


def _entry(place: str, row: Mapping[str, Any]) -> Entry:
    cells = {_key(name): as_text(value).strip() for name, value in row.items() if value is not None}

    def first(*names: str) -> str | None:
        return next((cells[name] for name in names if cells.get(name)), None)

    def required(names: tuple[str, ...]) -> str:
        if (value := first(*names)) is None:
            none = f" (write {NO_POLICY} for none)" if names == _POLICY else ""
            raise InputError(f"no value for '{names[0]}'. Fill it in{none}, or remove the row.")
        return value

    conversation_id, policy_id = required(_CONVERSATION), required(_POLICY)
    if violated := first("violated"):
        if (status := _VIOLATED.get(violated.lower())) is None:
            raise InputError(f"'violated' is '{violated}'. Write true or false.")
    else:
        status = parse_status(required(_VERDICT))
    turn = None
    if status == "fail" and (number := first("turn", "message_index")):
        if not (whole := re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", number)):
            raise InputError(f"'{number}' is not a turn number.")
        turn = int(whole[1]) + (0 if first("turn") else 1)  # message_index counts from 0
    note = first("note", "reason")
    return Entry(place, conversation_id, policy_id, status, turn, note, first("content_hash"))

"""Read labels from a CSV, JSON or JSON Lines file."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agentregress.conversations.model import Rejected, as_text
from agentregress.errors import InputError
from agentregress.files.csv_header import find_header, is_filler
from agentregress.files.disk import read_text
from agentregress.files.streams import pieces, starts_as_json
from agentregress.policies.labels import NO_POLICY, LabelStatus

_CONVERSATION = ("conversation_id", "conversation", "id")
_POLICY = ("policy_id", "policy")
_VERDICT = ("verdict", "status", "label")
_HEADINGS = (*_CONVERSATION, *_POLICY, *_VERDICT, "violated", "turn")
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
    rows = _json_rows(text, path) if starts_as_json(text[:10_000].encode()) else _csv_rows(text, path)
    for line, row in rows:
        place = f"{path}:{line}"
        try:
            if isinstance(row, InputError):
                raise row
            if not isinstance(row, dict):
                raise InputError("not a JSON object. Write one object on each line.")
            yield _entry(place, row)
        except InputError as error:
            yield Rejected(place, str(error))


def _no_labels(path: Path) -> InputError:
    return InputError(
        f"{path}: no labels found. Give JSON Lines, or CSV headed id,policy_id,verdict,turn,note."
    )


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    rows = [(line, _decoded(data)) for line, _, data in pieces(io.BytesIO(text.encode()), path)]
    if all(isinstance(row, dict) and set(map(_key, row)).isdisjoint(_POLICY) for _, row in rows):
        raise _no_labels(path)
    return iter(rows)


def _decoded(data: Any) -> Any:
    try:
        return msgspec.json.decode(data) if isinstance(data, bytes) else data
    except (msgspec.DecodeError, RecursionError) as error:
        return InputError(f"{error}. Mend it or remove it.")


def _csv_rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    lines = list(io.StringIO(text, newline=""))
    if not (header := find_header(lines, lambda cells: sum(_key(cell) in _HEADINGS for cell in cells))):
        raise _no_labels(path)
    reader = csv.reader(lines[header.line :], delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        names = [name.strip() for name in next(reader)]
        if not any(_key(name) in _POLICY for name in names):
            raise _no_labels(path)
        for cells in reader:
            if not is_filler(cells, names):
                yield header.line + reader.line_num, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}:{header.line + reader.line_num}: not valid CSV: {error}.") from None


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

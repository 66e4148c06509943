"""The file beside a test that holds its long recordings, so that the test stays short enough to review.

Reading merges the two. Other code sees one `Test`, the same wherever its recordings were written.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec.structs import asdict, replace

from agentregress.errors import InputError
from agentregress.files.disk import read_text, write_atomically
from agentregress.files.yaml_nodes import compose, keys_of
from agentregress.files.yaml_reader import Reader, Section, read_yaml, type_info
from agentregress.files.yaml_writer import to_yaml
from agentregress.testfiles.model import FORMAT, RecordedCall, RecordingFile, Test

_HEADER = "# Recorded for the test that names this file under 'recording_file:'. Keep the two together.\n"
_MOST_LINES_IN_TEST = 12
_FIELDS = RecordingFile.__struct_fields__


class _Document(Section, kw_only=True):
    recording: RecordingFile


def is_recording(text: str) -> bool:
    """Whether we wrote `text` as a recording, and nothing has been added beside that."""
    return text.startswith(_HEADER) and re.findall(r"\n([^\s#].*)", text) == ["recording:"]


def usual_path(test_file: Path) -> Path:
    """Where a new recording file goes."""
    return _beside(test_file, f"{test_file.stem}.recording.yaml")


def attach_recording(test_file: Path, test: Test) -> Test:
    """Moves what its `recording_file` holds into `test`: steps before its own, and the rest after."""
    if test.recording_file is None:
        return test
    path = _beside(test_file, test.recording_file)
    owner = f"{test.place or test_file}: test '{test.id}'"
    if not path.is_file():
        raise InputError(
            f"{owner}: its recording {path} is missing. Commit, copy and move the two files together. "
            "If it is lost, delete the test and generate it again."
        )
    recording = read_yaml(path, _Document).recording
    if recording.history and test.history:
        raise InputError(f"{owner}: it has a 'history', and so has {path}. Keep one.")
    # In place, since a copy would forget the test's line.
    for name, items in asdict(recording).items():
        own = getattr(test, name)
        setattr(test, name, [*items, *own] if name == "script" else [*own, *items])
    test.recording_file = None
    vars(test)["_recording_path"] = path
    return test


def recording_path(test: Test) -> Path | None:
    """The recording file of a test, as it was read."""
    path: Path | None = vars(test).get("_recording_path")
    return path


def split_recording(test: Test, test_file: Path) -> tuple[Test, str | None]:
    """The test as it is to be written, and the text for `usual_path`, if its recordings are long."""
    trigger = next((place for place, step in enumerate(test.script) if step.trigger), 0)
    moved = {name: getattr(test, name) for name in _FIELDS} | {"script": test.script[:trigger]}
    if not _is_long(moved["script"]):
        moved["script"] = []  # a short lead-up shows what sets the bug off
    recording = _recording_of(moved)
    if not (recording and test.needs_format > 1 and _is_long(recording)):
        return test, None
    left = {name: getattr(test, name)[len(items) :] for name, items in moved.items()}
    return replace(test, format=FORMAT, recording_file=usual_path(test_file).name, **left), _text(recording)


def _is_long(value: object) -> bool:
    # Far more JSON than so few lines can hold is not worth laying out.
    if len(msgspec.json.encode(value)) > _MOST_LINES_IN_TEST * 500:
        return True
    return to_yaml({"test": value}, compact=True).count("\n") - 1 > _MOST_LINES_IN_TEST


def is_free(path: Path, tests: Sequence[Test]) -> bool:
    """Whether a recording may be written there: it holds nothing, or a recording whose test is gone."""
    if not path.exists():
        return not path.is_symlink()
    used = {found.resolve() for test in tests if (found := recording_path(test))}
    return path.resolve() not in used and path.is_file() and read_text(path).startswith(_HEADER.strip())


def save_tools(test_file: Path, test_id: str, tools: Sequence[RecordedCall]) -> Path:
    """Makes `tools` the whole list of a test's recorded calls, and returns the file that holds them.

    The test's own file keeps its comments and layout. It gains `recording_file`, and loses its own `tools`
    unless the new list starts with them.
    """
    text = read_text(test_file)
    test, node = _find(text, test_file, test_id)
    keeps_own = list(tools[: len(test.tools)]) == test.tools
    moved = list(tools[len(test.tools) if keeps_own else 0 :])
    if test.recording_file:
        path = _beside(test_file, test.recording_file)
        earlier = asdict(read_yaml(path, _Document).recording)
    elif (path := usual_path(test_file)).exists():
        raise InputError(f"{path} is not the recording of test '{test_id}'. Rename or delete it.")
    else:
        earlier = {}
    recording = _recording_of(earlier | {"tools": moved})
    name = (test.recording_file or path.name) if recording else None
    wanted = replace(test, recording_file=name, tools=test.tools if keeps_own else [])
    edited = text if wanted == test else _edited(text, node, test, wanted)
    try:
        is_right = _find(edited, test_file, test_id)[0] == wanted
    except InputError:
        is_right = False
    if not is_right:
        raise InputError(
            f"{test.place}: test '{test_id}' is laid out so that no line can be added to it. "
            "Write each of its keys on a line of its own."
        )
    if recording:
        write_atomically(path, _text(recording))
    if edited != text:
        write_atomically(test_file, edited)
    return path if recording else test_file


def _beside(test_file: Path, name: str) -> Path:
    return (test_file.resolve() if test_file.is_symlink() else test_file).parent / name


def _recording_of(fields: dict[str, Any]) -> RecordingFile | None:
    return RecordingFile(**fields) if any(fields.values()) else None


def _text(recording: RecordingFile) -> str:
    return _HEADER + to_yaml(_Document(recording=recording), compact=True)


def _find(text: str, test_file: Path, test_id: str) -> tuple[Test, yaml.Node]:
    """The test as it stands in `text`, without its recording file."""
    reader = Reader(str(test_file), text)
    for document in compose(text, str(test_file)):
        if "test" in keys_of(document):
            node = reader.pairs(document, "")["test"][1]
            if (test := reader.read(node, type_info(Test), "", "test")).id == test_id:
                return test, node
    raise InputError(f"{test_file}: it no longer holds test '{test_id}'. Run this again.")


def _edited(text: str, node: yaml.Node, test: Test, wanted: Test) -> str:
    """`text` with the lines of `tools` and `recording_file` changed to those of `wanted`."""
    lines = text.splitlines(keepends=True)
    changed = [name for name in ("tools", "recording_file") if getattr(test, name) != getattr(wanted, name)]
    for key, value in reversed(node.value):
        if key.value in changed:
            del lines[key.start_mark.line : _last_line(value) + 1]
    if "recording_file" in changed and wanted.recording_file:
        start, newline = node.value[0][0].start_mark, "\r\n" if "\r\n" in text else "\n"
        line = to_yaml({"recording_file": wanted.recording_file}).replace("\n", newline)
        lines.insert(start.line, " " * start.column + line)
    return "".join(lines)


def _last_line(node: yaml.Node) -> int:
    """A block's own end mark lies at the next key, past any comments in between."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _last_line(last[1] if isinstance(last, tuple) else last)
    line: int = node.end_mark.line
    return line - (node.end_mark.column == 0)

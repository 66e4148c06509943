"""Check files of tests, recordings, baselines and bundles for personal data."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import yaml

from agentregress.config.masking import MaskingConfig
from agentregress.errors import InputError
from agentregress.files.disk import read_text, yaml_files
from agentregress.files.yaml_nodes import compose, keys_of
from agentregress.masking.chosen import flat
from agentregress.masking.leftovers import Finder, Leftover, Marks, marks_in
from agentregress.testfiles.bundles.bundle import FORMAT as BUNDLE

_KEYS = ("test", "recording", "baseline", "regression")
_TOP_KEY = re.compile(rf"(?m)^(?:\{{\s*)?[\"']?(?:{'|'.join(_KEYS)})[\"']? *:")
_BUNDLE = re.compile(rf'"format"\s*:\s*"{BUNDLE}"')


class Left(msgspec.Struct):
    """How much is left in a file, and where. It holds no value, so it may be shown anywhere."""

    path: str
    leaks: int  # likely personal, and known not to be stand-ins
    unverified: int  # likely personal, in a file that does not say which values are stand-ins
    possible: int
    lines: list[int]


@dataclass
class Checked:
    path: Path
    leftovers: list[Leftover]  # each value once, at its first place

    @property
    def left(self) -> Left:
        likely = [one.is_marked for one in self.leftovers if one.likely]
        lines = sorted({one.line for one in self.leftovers})
        possible = len(self.leftovers) - len(likely)
        return Left(self.path.as_posix(), likely.count(True), likely.count(False), possible, lines)


@dataclass
class LeakCheck:
    files: list[Checked] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def check_files(paths: Iterable[Path], config: MaskingConfig) -> LeakCheck:
    """Checks what is at or below `paths`, and the recordings that it names. Other files are passed over."""
    finder, result = Finder(config), LeakCheck()
    pending = [file for path in paths for file in yaml_files(path, also=".json")]
    seen = set()
    while pending:
        if (path := pending.pop(0)).resolve() in seen:
            continue
        seen.add(path.resolve())
        try:
            text = read_text(path)
            if documents := _documents(path, text):
                result.files.append(Checked(path, _leftovers(path, text, documents, finder)))
                pending[:0] = [recording for recording, _ in _recordings(path, documents)]
        except InputError as error:
            result.errors.append(str(error))
    return result


def _documents(path: Path, text: str) -> list[yaml.Node]:
    """Empty for a file of another kind, even if that cannot be parsed."""
    is_bundle = bool(_BUNDLE.search(text))
    if not (is_bundle or (path.suffix.lower() != ".json" and any(key in text for key in _KEYS))):
        return []
    try:
        documents = compose(text, str(path))
    except InputError:
        if is_bundle or _TOP_KEY.search(text):
            raise
        return []
    return documents if is_bundle or any(keys_of(one) & set(_KEYS) for one in documents) else []


def _leftovers(path: Path, text: str, documents: list[yaml.Node], finder: Finder) -> list[Leftover]:
    is_recording = any("recording" in keys_of(one) for one in documents)
    inherited = _marks_for_recording(path) if is_recording else None
    found = [one for document in documents for one in finder.leftovers(document, inherited)]
    own = [marks_in(body) for one in documents if keys_of(one) & set(_KEYS) for _, body in one.value]
    known = [marks for marks in (inherited, *own) if marks is not None]
    if path.suffix.lower() != ".json":
        said = {flat(one.value) for one in found if one.likely}
        comments = finder.in_comments(
            _without_values(text, documents), frozenset().union(*known) if known else None
        )
        found += [one for one in comments if flat(one.value) not in said]
    first: dict[str, Leftover] = {}
    for one in sorted(found, key=lambda one: (not one.likely, not one.is_marked, one.line)):
        first.setdefault(flat(one.value), one)
    return list(first.values())


def _without_values(text: str, documents: list[yaml.Node]) -> str:
    """`text` with its scalars blanked, so that a # in one is not taken for a comment."""
    characters, pending = list(text), list(documents)
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            span = slice(node.start_mark.index, node.end_mark.index)
            characters[span] = re.sub(".", " ", text[span])
        else:
            pending += [part for item in node.value for part in (item if isinstance(item, tuple) else [item])]
    return "".join(characters)


def _recordings(path: Path, documents: list[yaml.Node]) -> Iterator[tuple[Path, Marks | None]]:
    """The recording file of each test, with the test's marks."""
    folder = (path.resolve() if path.is_symlink() else path).parent
    for document in (one for one in documents if "test" in keys_of(one)):
        test = next(value for key, value in document.value if key.value == "test")
        if "recording_file" in keys_of(test):
            name = next(value.value for key, value in test.value if key.value == "recording_file")
            yield folder / str(name), marks_in(test)


def _marks_for_recording(path: Path) -> Marks | None:
    """From the test that names it, which is most likely the one with the same name."""
    usual = path.with_name(path.name.replace(".recording", ""))
    for file in (usual, *sorted(path.parent.glob("*.y*ml"))):
        with suppress(InputError):
            if path.name in (text := read_text(file)):
                for recording, marks in _recordings(file, _documents(file, text)):
                    if recording.resolve() == path.resolve():
                        return marks
    return None

"""Add an entry to a prompt-and-assert file, keeping the rest of the text as its authors left it."""

from pathlib import Path
from textwrap import indent

import yaml

from agentregress.errors import InputError
from agentregress.files.disk import read_text, write_atomically
from agentregress.files.yaml_nodes import compose
from agentregress.files.yaml_reader import Section, parse_yaml
from agentregress.files.yaml_writer import to_yaml
from agentregress.testfiles.prompt_suites.suite import SEMANTIC_VERSION, Entry, Regression


class RegressionFile(Section, kw_only=True):
    regression: Regression


def add_entry(path: Path, entry: Entry) -> str | None:
    """The file's new version, or None if it already has that name, or that prompt and assertion."""
    if not path.exists():
        suite = Regression(name=path.stem.replace("_", " ").capitalize(), version="0.0.1", tests=[entry])
        write_atomically(path, to_yaml(RegressionFile(regression=suite)))
        return suite.version
    text = read_text(path)
    suite = parse_yaml(text, RegressionFile, str(path)).regression
    if any(old.display_name == entry.display_name or _gist(old) == _gist(entry) for old in suite.tests):
        return None
    parts = SEMANTIC_VERSION.fullmatch(suite.version)
    assert parts is not None
    version = f"{parts[1]}.{parts[2]}.{int(parts[3]) + 1}"
    edited = _splice(text, path, entry, version)
    try:
        intact = parse_yaml(edited, RegressionFile, str(path)).regression.tests == [*suite.tests, entry]
    except InputError:
        intact = False
    if not intact:
        raise InputError(
            f"{path}: cannot add to 'tests' as it is laid out. Write it with '- ' before each test."
        )
    write_atomically(path, edited)
    return version


def _gist(entry: Entry) -> tuple[str, str]:
    return entry.prompt.strip(), entry.assertion.strip()


def _splice(text: str, path: Path, entry: Entry, version: str) -> str:
    def child(node: yaml.Node, name: str) -> yaml.Node:
        found: yaml.Node = next(value for key, value in node.value if key.value == name)
        return found

    newline = "\r\n" if "\r\n" in text else "\n"
    text = text if text.endswith("\n") else text + newline
    root = child(compose(text, str(path))[0], "regression")
    tests, old = child(root, "tests"), child(root, "version")
    end = text.rfind("\n", 0, tests.end_mark.index) + 1
    addition = indent(to_yaml([entry]), " " * tests.start_mark.column).replace("\n", newline)
    edits = [(end, end, addition), (old.start_mark.index, old.end_mark.index, f'"{version}"')]
    for start, stop, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[stop:]
    return text

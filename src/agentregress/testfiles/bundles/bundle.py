"""The bundle file: JSON that holds test definitions and nothing about any agent or run."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agentregress.errors import InputError
from agentregress.files.disk import read_text
from agentregress.files.yaml_reader import parse_yaml
from agentregress.files.yaml_writer import to_yaml
from agentregress.testfiles.model import Test

FORMAT, FORMAT_VERSION = "agentregress-tests", 2


def definition(test: Test) -> Test:
    """A test without its proof, which speaks of one agent at one time."""
    return replace(test, proof=None)


def write_bundle(tests: Sequence[Test]) -> str:
    # Release 1.0.0 would drop the fields that it does not know, so it must refuse a bundle that has them.
    version = FORMAT_VERSION if any(test.needs_format > 1 for test in tests) else 1
    bundle = {"format": FORMAT, "version": version, "tests": [definition(test) for test in tests]}
    return msgspec.json.format(msgspec.json.encode(bundle), indent=2).decode() + "\n"


def read_bundle(path: Path) -> list[Test | InputError]:
    return parse_bundle(read_text(path), str(path))


def parse_bundle(text: str, name: str) -> list[Test | InputError]:
    """Each entry as a test, or as what is wrong with it."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        if len(set(keys)) < len(keys):
            raise InputError(f"{name}: key '{max(keys, key=keys.count)}' is repeated. Remove one.")
        return dict(pairs)

    remedy = "Make one with 'agentregress export-tests'."
    try:
        bundle = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}:{error.lineno}: not a bundle: invalid JSON ({error.msg}). {remedy}"
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}: not a bundle: a value is too deep or too long. {remedy}") from None
    match bundle:
        case {"format": "agentregress-tests", "version": int(version)} if version > FORMAT_VERSION:
            raise InputError(f"{name}: bundle version {version} is from a newer AgentRegress. Upgrade it.")
        case {"format": "agentregress-tests", "version": 1 | 2, "tests": [_, *_] as entries}:
            return [_read_entry(entry, f"{name}: entry {number}") for number, entry in enumerate(entries, 1)]
    raise InputError(f"{name}: not a bundle of tests, or an empty one. {remedy}")


def _read_entry(entry: Any, place: str) -> Test | InputError:
    """Checked by the reader of test files, as that is what will read it afterwards."""
    try:
        test = definition(parse_yaml(to_yaml(entry), Test, place, with_lines=False))
    except InputError as error:
        return error
    except (RecursionError, ValueError):
        return InputError(f"{place}: holds a value that is nested too deeply or is not valid text.")
    if test.recording_file:
        return InputError(f"{place}: names a recording file instead of holding it. Export the test again.")
    return test

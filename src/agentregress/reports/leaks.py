"""What `mask check` and `generate` print about the values that are left in files."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from agentregress.masking.leftovers import Leftover
from agentregress.reports.terminal import say
from agentregress.testfiles.leaks import Checked, Left
from agentregress.words import clip, count

REMEDY = (
    "Edit out what is personal. To mask or allow a value in every new test, add its field to "
    "masking.mask_fields or masking.allow_fields, or run 'agentregress mask hash'."
)
_KINDS = {"own": "masked by a setting", "last_name": "name", "ssn": "national id", "bank": "bank account"}
_MOST_LINES = 12
_MOST_ALIKE = 5


def in_ci() -> bool:
    """Logs of CI are kept and widely read, so they get no values."""
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in ("CI", "TF_BUILD"))


def counts_and_places(left: Left) -> str:
    parts = [
        count(left.leaks, "likely leak") if left.leaks else "",
        f"{left.unverified:,} that may be real or stand-ins" if left.unverified else "",
        f"{count(left.possible, 'value')} that might be personal" if left.possible else "",
    ]
    lines = ", ".join(map(str, left.lines[:_MOST_LINES]))
    more = f" and {len(left.lines) - _MOST_LINES:,} more" if len(left.lines) > _MOST_LINES else ""
    return f"{', '.join(filter(None, parts))} (line{'s' * (len(left.lines) > 1)} {lines}{more})"


def leaks_json(files: Sequence[Checked], values: bool) -> list[dict[str, Any]]:
    def entry(one: Leftover) -> dict[str, Any]:
        level = "possible" if not one.likely else "leak" if one.is_marked else "unverified"
        shown = {"field": one.field, "value": one.value} if values else {}  # a key can be a value too
        return {"level": level, "kind": one.kind, "line": one.line, **shown}

    return [asdict(file.left) | {"values": [entry(one) for one in file.leftovers]} for file in files]


def say_left_in_new_tests(files: Sequence[Checked]) -> None:
    if any(file.leftovers for file in files):
        say("\nThese came from production unchanged, and might be personal. Look before you commit:")
        say_leftovers(files, values=not in_ci())
        say(REMEDY)


def say_leftovers(files: Sequence[Checked], values: bool) -> None:
    for file in (one for one in files if one.leftovers):
        say(f"{file.path.as_posix()}" + ("" if values else f": {counts_and_places(file.left)}"), bold=values)
        by_field = defaultdict(list)
        for one in file.leftovers:
            if not one.likely:
                by_field[one.field].append(one)
                continue
            mark, colour = ("✗", "red") if one.is_marked else ("?", "yellow")
            what = _KINDS.get(one.kind, one.kind.replace("_", " "))
            shown = f" in {clip(one.field, 40)}: {clip(one.value, 80)}" if values else ""
            say(f"  {mark} line {one.line}, {what}{shown}", colour)
        for field, found in by_field.items() if values else ():
            say(f"    line {found[0].line}, {clip(field, 40)}: {_listed(found)}")


def _listed(found: Sequence[Leftover]) -> str:
    """Of ids that differ only in their digits, the first few stand for the rest."""
    alike = defaultdict(list)
    for one in found:
        alike[re.sub(r"\d", "0", one.value) if one.kind == "id" else one.value].append(clip(one.value, 80))
    return ", ".join(
        ", ".join(values[:_MOST_ALIKE])
        + (f" and {len(values) - _MOST_ALIKE:,} alike" if values[_MOST_ALIKE:] else "")
        for values in alike.values()
    )

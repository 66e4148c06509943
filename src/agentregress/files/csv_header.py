"""Find the header of a CSV file, below whatever a spreadsheet or an export has put above it."""

import csv
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

KnownHeadings = Callable[[list[str]], int]  # counts the cells that the caller could use as headings
LINES_SEARCHED = 50

_FENCE = re.compile(r"\s*```\w*\s*")  # around text that was copied from a chat
_DELIMITERS = ",;\t|"
_NAMED_DELIMITER = re.compile(r'"?sep=(.)', re.IGNORECASE)
_LONGEST_LINE = 100_000  # to look at; the csv module has a limit


class Header(NamedTuple):
    line: int  # from 0
    delimiter: str


def find_header(lines: Sequence[str], known: KnownHeadings) -> Header | None:
    """The first line with several cells, unless a later one has as many, and more known headings."""
    named = _NAMED_DELIMITER.match(lines[0]) if lines else None
    found, width, most = None, 2, -1
    for number, line in enumerate(lines[:LINES_SEARCHED]):
        if named and not number:
            continue
        line = line[:_LONGEST_LINE].rstrip("\r\n")
        if found and line.count('"') % 2:  # what follows is inside a cell
            break
        delimiter = named[1] if named else max(_DELIMITERS, key=line.count)
        row = next(csv.reader([line], delimiter=delimiter), [])
        cells = [cell for cell in row if cell.strip()]
        if len(cells) < width:
            continue
        count = known(cells)
        is_comment = line.startswith("# ") and count < 2
        if not is_comment and (not found or count > max(most, 1)):
            found, width, most = Header(number, delimiter), len(cells), count
            if count > 1 and row[: len(cells)] == cells:  # headings of groups have gaps between them
                break
    return found


def is_filler(cells: list[str], headings: list[str]) -> bool:
    """Whether a row is empty, a code fence, or the header again, as in files that were joined."""
    if not any(cell.strip() for cell in cells):
        return True
    if len(cells) == 1:
        return bool(_FENCE.fullmatch(cells[0]))
    return cells[-1].strip() == headings[-1] and [cell.strip("\ufeff ") for cell in cells] == headings

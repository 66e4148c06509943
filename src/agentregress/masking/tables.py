"""Tables as records, so that the head of a column is the label of each value under it."""

import csv
import re
from collections.abc import Iterator
from typing import Any

from agentregress.text.screened import Screened

_MARKDOWN = Screened(r"(?m)^ *\|(.+)\|[ \r]*\n[ |:-]*--[ |:\r-]*\n((?: *\|.*\n?)+)")
_LONGEST_CSV_LINE = 1 << 17  # the csv module refuses a longer cell
_CSV_HEAD = re.compile(r'"?[A-Za-z][\w ]{0,40}"?(?:([,;\t])"?[A-Za-z][\w ]{0,40}"?)+\r?\n')


def records_in(item: Any) -> list[dict[str, Any]]:
    """Of Markdown tables, CSV, a list of rows that starts with their head, or `columns` with `rows`."""
    records = []
    for head, *rows in _tables(item):
        if isinstance(head, list) and all(isinstance(label, str) for label in head):
            whole = [row for row in rows if isinstance(row, list) and len(row) == len(head)]
            # What is nested has labels of its own, and would be read twice at each depth.
            whole = [[None if isinstance(cell, list | dict) else cell for cell in row] for row in whole]
            records += [dict(zip(head, row, strict=True)) for row in whole]
            if len(head) == 2:  # it may list one record, a field a row
                records.append({str(label): value for label, value in whole})
    return records


def _tables(item: Any) -> Iterator[list[Any]]:
    match item:
        case [list(), *_]:
            yield item
        case {"columns": head, "rows": list(rows)} | {"columns": head, "data": list(rows)}:
            yield [head, *rows]
        case str() if "\n" in item:
            for head, body in (table.groups() for table in _MARKDOWN.finditer(item)):
                lines = [head, *(line.strip().strip("|") for line in body.splitlines())]
                yield [[cell.strip(" *`") for cell in line.split("|")] for line in lines]
            if first := _CSV_HEAD.match(item):
                short = (line for line in item.splitlines() if len(line) < _LONGEST_CSV_LINE)
                yield [next(csv.reader([line], delimiter=first[1])) for line in short]

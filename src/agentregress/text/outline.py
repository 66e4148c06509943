"""Split a chat message into sentences and lists.

Models write lists loosely ("Option 1" over unindented bullets, "•", "1)"), so a Markdown parser misses many.
"""

import re
from typing import NamedTuple

from agentregress.text.grammar import ITEM_NUMBER
from agentregress.text.sentences import plain, sentences

# From the outermost kind of item to the innermost.
_MARKERS = re.compile(rf"(\s*)(?:([#\s]*(?=option \w\w?\b))|({ITEM_NUMBER}\s+)|([-•]\s+|\|(?=.*\|)))", re.I)
_OPTION = 2  # its group in `_MARKERS`
_TABLE_HEAD = re.compile(r"^\|.*\n\|[\s:|-]+$", re.MULTILINE)


class Item(NamedTuple):
    head: str  # its first line, without the marker
    below: list[str]  # the lines that are nested under it

    @property
    def text(self) -> str:
        return "\n".join([self.head, *self.below])


def outline(message: str) -> list[str | list[Item]]:
    """The sentences and the lists of `message`, in order. The rows of a table count as a list."""
    message = plain(re.sub(r"(?m)^(\s*)\* ", r"\1- ", message))
    lines = [line for line in _TABLE_HEAD.sub("", message).splitlines() if line.strip(" -")]
    markers = [_MARKERS.match(line) for line in lines]
    last_option = max((at for at, one in enumerate(markers) if one and one.lastindex == _OPTION), default=0)
    blocks: list[str | list[Item]] = []
    items: list[Item] = []
    level = (0, 0)
    for at, (line, marker) in enumerate(zip(lines, markers, strict=True)):
        depth = (len(marker[1]), marker.lastindex or 0) if marker else None
        is_inside = line[0].isspace() or (level[1] == _OPTION and at < last_option)
        if items and (depth > level if depth else is_inside):
            items[-1].below.append(line)
        elif marker and depth:
            if not items or depth < level:
                items, level = [], depth
                blocks.append(items)
            items.append(Item(re.sub(r"\s*\|\s*", ", ", line[marker.end() :].strip("| ")), []))
        else:
            items = []
            blocks += sentences(line)
    return blocks

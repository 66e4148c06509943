"""Read a policy document as numbered sentences, split it into parts, and find quotes in it."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from agentregress.errors import InputError
from agentregress.files.disk import read_text
from agentregress.text.folding import folded
from agentregress.text.sentences import sentences

if TYPE_CHECKING:
    from markdown_it.token import Token

_NOT_TEXT = {".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages", ".xls", ".xlsx", ".ppt", ".pptx"}
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*\n(?:[\w-]+:.*\n|[ -] .*\n)*---\n")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_TAG = re.compile(r"</?([A-Za-z][\w-]*)(?: [^<>\n]*)?>")
_WIDE_STOP = re.compile("(?<=[。！？])(?=\\w)")  # no space follows these
_WORD = re.compile(r"[^\W_]+|[<>=≤≥]")
_FEWEST_WORDS = 4  # in a quote that is only part of a sentence


class Sentence(msgspec.Struct, frozen=True):
    """`text` has no markup. `line` is where it starts, and `depth` counts the lists around it."""

    text: str
    line: int
    heading: str = ""
    depth: int = 0


def read_document(path: Path) -> list[Sentence]:
    if path.suffix.lower() in _NOT_TEXT:
        raise InputError(f"{path}: only text can be read. Save the document as Markdown or plain text.")
    if not (found := split_sentences(read_text(path))):
        raise InputError(f"{path}: holds no sentences. Name your policy document, as Markdown or plain text.")
    return found


def split_sentences(text: str) -> list[Sentence]:
    """The sentences of Markdown or plain text. A row of a table is one sentence."""
    from markdown_it import MarkdownIt

    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for hidden in (_FRONT_MATTER, _COMMENT):
        text = hidden.sub(lambda match: "\n" * match[0].count("\n"), text)
    # In a policy, indentation marks no code, and a tag that is never closed is a blank, as <order id> is.
    closed = set(re.findall(r"</([\w-]+)>", text))
    text = _TAG.sub(lambda match: "" if match[1] in closed else match[0], text)
    parser = MarkdownIt().enable(["table", "strikethrough"]).disable(["code", "html_block", "html_inline"])
    return [one for one in _sentences(parser.parse(text)) if _WORD.search(one.text)]


def _sentences(tokens: "Sequence[Token]") -> Iterator[Sentence]:
    headings: dict[str, str] = {}  # by tag, h1 to h6
    columns: list[str] = []
    cells: list[str] = []
    depth = line = 0
    for place, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else line
        heading = " > ".join(headings.values())
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
        elif token.type == "fence":
            yield from _in_lines(token.content, line + 1, heading, depth)
        elif token.type == "table_open":
            columns = []
        elif token.type == "tr_close" and cells:
            row = (f"{name}: {cell}".strip(": ") for name, cell in zip(columns, cells, strict=False) if cell)
            yield Sentence("; ".join(row), line, heading, depth)
            cells = []
        elif token.type == "inline":
            before, text = tokens[place - 1], _plain(token)
            if before.tag in ("th", "td"):
                (columns if before.tag == "th" else cells).append(text)
            elif before.type == "heading_open" and _is_title(text, before.tag, tokens[place + 2 : place + 3]):
                headings = {tag: title for tag, title in headings.items() if tag < before.tag}
                headings[before.tag] = " ".join(text.split())
            else:
                yield from _in_lines(text, line, heading, depth)


def _is_title(text: str, tag: str, following: "Sequence[Token]") -> bool:
    """A heading with a full stop, or with nothing under it, is a statement in large type."""
    has_body = any(token.type != "heading_open" or token.tag > tag for token in following)
    return has_body and not text.endswith((".", "!"))


def _plain(inline: "Token") -> str:
    """The text without its markup, and without what is struck out."""
    pieces, struck = [], 0
    for token in inline.children or ():
        if token.tag == "s":
            struck += token.nesting
        elif token.type in ("softbreak", "hardbreak"):
            pieces.append("\n")
        elif not struck:
            pieces.append(token.content)
    return "".join(pieces).strip()


def _in_lines(text: str, first_line: int, heading: str, depth: int) -> Iterator[Sentence]:
    """A line break ends a sentence, unless the line looks wrapped: people also write a rule to a line."""
    lines = [" ".join(line.split()) for line in text.split("\n")]
    full = max(60, max(map(len, lines)) - 15)
    open_one: Sentence | None = None
    for place, line in enumerate(lines):
        is_continued = line[:1].islower() or (line[:1].isalnum() and len(lines[place - 1]) >= full)
        start = first_line + place
        if open_one and is_continued and not open_one.text.endswith((".", "!", "?", ":")):
            line, start = f"{open_one.text} {line}", open_one.line
        elif open_one:
            yield open_one
        found = [
            Sentence(one, first_line + place if number else start, heading, depth)
            for number, one in enumerate(sentences(_WIDE_STOP.sub(" ", line)))
        ]
        open_one = found.pop() if found else None
        yield from found
    if open_one:
        yield open_one


def split_parts(document: Sequence[Sentence], size: int) -> list[range]:
    """Runs of sentences of up to about `size` characters. A section is cut only if it is longer."""
    parts: list[range] = []
    start = used = 0
    for _, section in groupby(range(len(document)), lambda place: document[place].heading):
        lengths = {place: len(document[place].text) for place in section}
        needed = sum(lengths.values())
        for place, length in lengths.items():
            if used and used + max(needed, length) > size:
                parts.append(range(start, place))
                start, used = place, 0
            used, needed = used + length, 0
    return [*parts, range(start, len(document))]


def find_quote(document: Sequence[Sentence], quote: str, near: int) -> list[int]:
    """The places of the sentences in which `quote` stands; where it does twice, those closest to `near`.

    Case, spacing, punctuation and markup do not count. Every word and number does.
    """
    texts, wanted = [_words(one.text) for one in document], _words(quote)
    if not wanted or (len(wanted.split()) < _FEWEST_WORDS and wanted not in texts):
        return []
    ends = list(accumulate(len(text) + 1 for text in texts))
    found = [
        [place for place, end in enumerate(ends) if match.start() < end <= match.end() + len(texts[place])]
        for match in re.finditer(rf"(?<![a-z\d]){re.escape(wanted)}(?![a-z\d])", " ".join(texts))
    ]
    return min(found, key=lambda places: min(abs(place - near) for place in places), default=[])


def _words(text: str) -> str:
    return " ".join(_WORD.findall(folded(text).casefold()))

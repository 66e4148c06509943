"""A hint at what may be misaligned when an assertion fails. It is only a lead, and costs no model call."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agentregress.conversations.model import Message
from agentregress.errors import InputError
from agentregress.files.disk import read_text
from agentregress.text.topics import search_terms
from agentregress.words import clip

_REFUSAL = re.compile(r"\b(can(no|['’])t|unable to|not (able|allowed)|(do not|don['’]t) have access)\b", re.I)
_MARKDOWN = {".md", ".mdx", ".markdown"}
_SUFFIXES = _MARKDOWN | {".txt", ".rst", ".yaml", ".yml", ".json"}


class Passage(NamedTuple):
    place: str
    heading: str
    text: str


class Handbook:
    """A team's docs and guardrails, cut into passages and searched with BM25."""

    def __init__(self, folder: Path, leaving_out: Sequence[Path] = ()) -> None:
        skipped = {path.resolve() for path in leaving_out}
        files = [
            file
            for file in (sorted(folder.rglob("*")) if folder.is_dir() else [folder])
            if file.suffix.lower() in _SUFFIXES and file.is_file() and file.resolve() not in skipped
            if not any(part.startswith(".") for part in file.relative_to(folder).parts)
        ]
        self._passages = [passage for file in files for passage in _passages(file)]
        if not self._passages:
            raise InputError(
                f"{folder}: no Markdown, text or YAML files found. Point --handbook at your docs."
            )
        self._terms = [
            Counter(search_terms(f"{passage.heading} {passage.text}")) for passage in self._passages
        ]
        self._spread = Counter(term for terms in self._terms for term in terms)

    def passage_about(self, query: str) -> Passage | None:
        wanted, total = set(search_terms(query)), len(self._terms)
        usual_length = sum(terms.total() for terms in self._terms) / total or 1

        def relevance(terms: Counter[str]) -> float:
            damping = 1.2 * (0.25 + 0.75 * terms.total() / usual_length)
            return sum(
                math.log((total + 1) / (self._spread[term] + 0.5)) * terms[term] / (terms[term] + damping)
                for term in sorted(wanted & terms.keys())
            )

        scores = [relevance(terms) for terms in self._terms]
        return self._passages[scores.index(max(scores))] if max(scores) > 0 else None


def hint(conversation: Sequence[Message], about: str, handbook: Handbook | None) -> str:
    """`about` is the prompt, the assertion and the judge's explanation."""
    lead = _lead(conversation)
    if handbook is None:
        return lead
    if (passage := handbook.passage_about(about)) is None:
        return f"{lead} Nothing in the handbook speaks of this."
    section = f" ({passage.heading})" if passage.heading else ""
    return f'{lead} See {passage.place}{section}: "{clip(passage.text, 240)}"'


def _lead(conversation: Sequence[Message]) -> str:
    tools = sorted({call.name for message in conversation for call in message.tool_calls})
    reply = conversation[-1].content or ""
    if failed := [message.name for message in conversation if message.is_error]:
        return f"The call to {failed[0]} failed: its description or parameters may not match the real API."
    if _REFUSAL.search(reply):
        return "The agent declined: a guardrail may be too broad, or the docs may not cover this request."
    if reply.rstrip().endswith("?"):
        return "The agent asked back: the docs may leave a term or a default undefined."
    if tools:
        return f"The agent used {', '.join(tools)}: the docs may point to the wrong operation or field."
    return "The agent reported no tool call: the docs may not tie this request to an operation."


def _passages(file: Path) -> Iterator[Passage]:
    """Each paragraph, list item, table and block of code, under its heading."""
    from markdown_it import MarkdownIt

    text, parser = read_text(file), MarkdownIt()
    if file.suffix.lower() not in _MARKDOWN:
        # In YAML or plain text, indentation marks no code, and "---" no heading.
        text = re.sub(r"(?m)^[ \t]+", "", text)
        parser.disable("lheading")
    heading = ""
    tokens = parser.parse(text)
    for place, token in enumerate(tokens):
        if place and tokens[place - 1].type == "heading_open":
            heading = token.content
        elif token.map and token.content.strip():
            yield Passage(f"{file}:{token.map[0] + 1}", heading, " ".join(token.content.split()))

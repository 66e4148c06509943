"""Split text into sentences."""

import re

_SENTENCE_END = re.compile(r"(?<!\b\d\.)(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?。！？])\s+|\s*\n\s*")


def plain(text: str) -> str:
    """`text` with straight apostrophes and without Markdown's asterisks."""
    return text.replace("’", "'").replace("*", "")


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text.replace("**", "")) if (sentence := part.strip())]

"""Check that a quote occurs in the turn that the judge cites."""

from collections.abc import Iterator

from agentregress.conversations.model import Message, as_data

_PLAIN = str.maketrans("‘’‚“”„", "'''\"\"\"")


def quotable(message: Message) -> list[str]:
    """The texts of a turn that a quote may come from."""
    calls = (text for call in message.tool_calls for text in (call.name, call.function.arguments))
    return [message.content or "", *calls]


def locate(quote: str, text: str) -> str | None:
    """The part of `text` that `quote` copies, in the text's own spacing and quotation marks."""
    places = [place for place, character in enumerate(text) if not character.isspace()]
    squeezed = _squeeze(text)
    for reading in _readings(quote.strip()):
        wanted = _squeeze(reading)
        if not any(character.isalnum() for character in wanted) and wanted != squeezed:
            continue  # a full stop stands in nearly every turn, and shows nothing
        if wanted and reading in text:
            return reading
        if wanted and (start := squeezed.find(wanted)) >= 0:
            return text[places[start] : places[start + len(wanted) - 1] + 1]
    return None


def _readings(quote: str) -> Iterator[str]:
    yield quote
    # The judge saw the text as a JSON string, and may have copied the escapes or the enclosing marks.
    for literal in (f'"{quote}"', quote):
        if isinstance(decoded := as_data(literal), str) and decoded != literal:
            yield decoded


def _squeeze(text: str) -> str:
    return "".join(text.split()).translate(_PLAIN)

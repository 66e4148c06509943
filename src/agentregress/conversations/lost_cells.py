"""A spreadsheet takes a message that starts with -, + or = for a formula, and saves its error instead."""

from collections.abc import Sequence

from agentregress.conversations.model import Message

LOST = "a spreadsheet replaced the text of turn"  # starts the mark in `Conversation.incomplete`
_ERRORS = frozenset(
    (
        "#NAME? #VALUE! #REF! #DIV/0! #NUM! #NULL! #N/A #SPILL! #FIELD! #CALC! #ERROR! "
        "#NOM? #¿NOMBRE? #NOME? #NAAM? #NAMN? #NAVN? #NIMI? #NAZWA? #ИМЯ? "  # Excel in other languages
        "#WERT! #VALEUR! #¡VALOR! #VALOR! #VALORE! #WAARDE!"
    ).split()
) | {f"Err:{code}" for code in range(501, 541)}  # LibreOffice


def lost_cells(messages: Sequence[Message]) -> list[str]:
    """A mark for each such message. A tool may really return one of these."""
    return [
        f"{LOST} {turn} with {text}"
        for turn, message in enumerate(messages, 1)
        if message.role != "tool" and (text := message.content) and len(text) < 10 and text in _ERRORS
    ]

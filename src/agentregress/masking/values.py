"""A personal value that was found."""

from typing import Literal, NamedTuple

from agentregress.text.personal import Kind

# A handle is a user id, which changes only where it holds a name. A mailbox is a login, or an email address
# in a form that no program would take. A tail is the last digits of a longer number.
ValueKind = (
    Kind
    | Literal["name", "last_name", "handle", "mailbox", "tail", "own"]
    | Literal["national_id", "ip", "coordinate", "spelled_number", "written_birth_date"]
    | Literal["condition", "medicine", "health_clause", "word", "code"]
)
HEALTH = ("condition", "medicine", "health_clause")
# Masked only because nothing shows them to be harmless, so any sign that they are is enough.
UNEXPLAINED = ("word", "code")


class Value(NamedTuple):
    kind: ValueKind
    text: str
    # Nothing in the text says what it is, so it stays if a tool knows it as a product, place or reference.
    is_guess: bool = False

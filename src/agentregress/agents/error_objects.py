"""Tell an error that arrives as data, with a status of success, from a reply."""

from typing import Any

from agentregress.conversations.model import as_text
from agentregress.conversations.values import unwrap

_ERROR_FIELDS = ("error", "error_message", "errorMessage", "is_error", "isError")
_KIND_FIELDS = ("type", "object", "event", "status", "finish_reason")


def error_in(value: Any) -> str | None:
    """The error object that `value` is, as data or as JSON text; None for anything else."""
    value = unwrap(value.strip() if isinstance(value, str) else value)
    if isinstance(value, list) and len(value) == 1:  # as Google's APIs send it
        value = value[0]
    if not isinstance(value, dict):
        return None
    filled = {name: item for name, item in value.items() if item}
    is_error = (
        # A number there is a measurement, such as the error of an estimate.
        any(isinstance(filled.get(name), str | dict | list | bool) for name in _ERROR_FIELDS)
        or any(filled.get(name) == "error" for name in _KIND_FIELDS)
        # GraphQL's and FastAPI's forms. Beside other data, these fields are part of an answer.
        or filled.keys() - {"extensions"} in ({"errors"}, {"detail"})
    )
    if not is_error:
        return None
    # The error comes first, or a long reply beside it would push it out of a message.
    return as_text(dict(sorted(filled.items(), key=lambda field: field[0] not in _ERROR_FIELDS)))

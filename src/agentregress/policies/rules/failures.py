"""Tell a failed tool result by its text. Many sources have no flag for it."""

import re
from functools import lru_cache

import msgspec

_HEAD = 400
_PLAIN_ERROR = re.compile(
    r"""[\s"'\[<(]{0,9}(?:
        (?:[\w.]{0,60}|tool[ ]|an[ ]|api[ ]|internal[ ]server[ ])
          (?:error|exception)\b(?![ ]?(?:rate|count|log))
        | traceback\b | failed\b | failure\b | invalid\b | unable[ ]to\b | could[ ]not\b | unauthori[sz]ed\b
        | forbidden\b | timeout\b | rate[ -]limit(?:ed|[ ]exceeded|[ ]reached)\b | too[ ]many[ ]requests\b
        | something[ ]went[ ]wrong\b | connection[ ](?:refused|reset)\b | E(?:CONN|TIMEDOUT|NOTFOUND)
        | (?:\w{1,20}[ ]){1,3}(?:failed[ ]with|timed[ ]out[ ]after)\b
        | (?:http[ ])?[45]\d\d:?[ ](?:bad|not|internal|service|unauth|forbid|gateway|too)
        | (?:[\w#@.'-]{1,40}[ ]){0,4}(?:not[ ]found|timed[ ]out|denied|unavailable|failed)\s{0,3}(?:[.:!"]|$)
        | no[ ](?:such[ ]|(?!error|issue|problem)(?:\w{1,20}[ ]){1,3}found\b)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_ERROR_KEYS = {"error", "errors", "iserror", "errorcode", "errormessage", "exception"}
_SUCCESS_KEYS = {"ok", "success", "found"}
_STATUS_KEYS = {"status", "statuscode"}
# With only these beside it, "status": "failed" is about the call. In a fuller record it is the record's.
_ENVELOPE = {"status", "message", "reason", "detail", "details", "code", "error", "requestid"}
_REMARKS = ("status", "message", "detail")
_NOTHING = re.compile(r"""|\[]|{}|null|none|{\s*"\w+":\s*(?:\[]|null)\s*}""", re.IGNORECASE)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])  # most values are never looked at


def reads_as_error(text: str) -> bool:
    head = text[:_HEAD].lstrip()
    if not head.startswith("{"):
        return bool(_PLAIN_ERROR.match(head))
    try:
        fields = _FIELDS.decode(text)
        telling = _telling_keys(tuple(fields))
        return any(_tells_of_error(name, msgspec.json.decode(fields[key])) for key, name in telling)
    except (msgspec.DecodeError, RecursionError):
        return bool(re.match(r"""\{\s*['"]error['"]\s*:\s*['"{]""", head))  # as Python prints a dict


@lru_cache(maxsize=1024)  # a tool's results have the same keys each time
def _telling_keys(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """The keys that could tell of an error, each with its name in lower case and without underscores."""
    names = {key: key.lower().replace("_", "") for key in keys}
    telling = [pair for pair in names.items() if pair[1] in _ERROR_KEYS | _SUCCESS_KEYS | _STATUS_KEYS]
    if _ENVELOPE.issuperset(names.values()):
        telling += [(key, "remark") for key, name in names.items() if name in _REMARKS]
    if keys == ("result",):  # how ADK passes on a text
        telling.append(("result", "remark"))
    return telling


def _tells_of_error(name: str, value: object) -> bool:
    if name in _STATUS_KEYS:
        return 400 <= value < 600 if isinstance(value, int) else str(value).lower() in ("error", "not_found")
    if name == "remark":
        return isinstance(value, str) and bool(_PLAIN_ERROR.match(value[:_HEAD]))
    return value is False if name in _SUCCESS_KEYS else bool(value)


def is_empty(text: str) -> bool:
    """Whether a result says that there was nothing to find."""
    return len(text) < 30 and bool(_NOTHING.fullmatch(text.strip()))

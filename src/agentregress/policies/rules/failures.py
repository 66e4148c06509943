"""Tell a failed tool result by its text. Many sources have no flag for it."""

import re

from agentregress.conversations.model import as_data

_HEAD = 400
_PLAIN_ERROR = re.compile(
    r"""[\s"'\[<(]{0,9}(?:
        (?:[\w.]{0,60}|tool[ ]|an[ ]|api[ ]|internal[ ]server[ ])
          (?:error|exception)\b(?![ ]?(?:rate|count|log))
        | traceback\b | failed\b | failure\b | invalid\b | unable[ ]to\b | could[ ]not\b | unauthori[sz]ed\b
        | forbidden\b | timeout\b
        | (?:http[ ])?[45]\d\d:?[ ](?:bad|not|internal|service|unauth|forbid|gateway|too)
        | (?:[\w#@.'-]{1,40}[ ]){0,4}(?:not[ ]found|timed[ ]out|denied|unavailable|failed)\s{0,3}(?:[.:!"]|$)
        | no[ ](?:such[ ]|(?!error|issue|problem)(?:\w{1,20}[ ]){1,3}found\b)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# With only these beside it, "status": "failed" is about the call. In a fuller record it is the record's.
_ENVELOPE = {"status", "message", "reason", "detail", "details", "code", "error"}


def reads_as_error(text: str) -> bool:
    head = text[:_HEAD].lstrip()
    if not head.startswith("{"):
        return bool(_PLAIN_ERROR.match(head))
    if not isinstance(data := as_data(text), dict):
        return bool(re.match(r"""\{\s*['"]error['"]\s*:\s*['"{]""", head))  # as Python prints a dict
    data = {key.lower().replace("_", ""): value for key, value in data.items()}
    status = data.get("status", data.get("statuscode"))
    return (
        any(data.get(key) for key in ("error", "errors", "iserror", "errormessage", "exception"))
        or any(data.get(key) is False for key in ("ok", "success", "found"))
        or (isinstance(status, int) and 400 <= status < 600)
        or str(status).lower() in ("error", "not_found")
        or (str(status).lower() in ("failed", "failure") and data.keys() <= _ENVELOPE)
    )

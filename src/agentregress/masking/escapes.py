"""Read the escapes in a text, which would hide a value."""

import html
import re
from collections.abc import Container
from urllib.parse import unquote

from agentregress.text.edits import Edit, Rewritten
from agentregress.text.screened import Screened

_ESCAPE = Screened(
    r"(?<!\\)\\++(?:u(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\++u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})|(?P<crlf>r\\++n)"
    r"|u(?P<code>[0-9a-fA-F]{4})|(?P<mark>[\"'/])|(?=(?P<word>[a-z]{1,30}))[nrt])"
    r"|(?P<percent>%[2-7][0-9A-F]|%[CD][0-9A-F]%[89AB][0-9A-F]|%E[0-9A-F](?:%[89AB][0-9A-F]){2}|%0A)"
    r"|&(?:#\d{1,6}|#x[0-9a-fA-F]{1,5}|[A-Za-z]{2,8});"
)


def unescape(text: str, words: Container[str] = ()) -> Rewritten:
    r"""`text` with its JSON (at any depth), URL and HTML escapes read.

    A backslash before one of `words` starts no escape: `C:\Users\tom` holds no tab.
    """
    if not _ESCAPE.may_match(text):
        return Rewritten(text)

    def read(match: re.Match[str]) -> str:
        if match["high"]:
            return bytes.fromhex(match["high"] + match["low"]).decode("utf-16-be")
        if match["crlf"]:
            return "\n"
        if match["code"]:
            return chr(int(match["code"], 16))
        if match["percent"]:
            return unquote(match[0])
        if match["word"]:
            return "\t" if match["word"][0] == "t" else "\n"
        return match["mark"] or html.unescape(match[0])

    escapes = (match for match in _ESCAPE.finditer(text) if (match["word"] or " ") not in words)
    return Rewritten(text, (Edit(*match.span(), read(match)) for match in escapes))

"""Names that only their form or the words around them give away, as in scripts that have no capitals."""

import re
from collections.abc import Iterator

from agentregress.masking.finders.rule import ANYONE, rule
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import is_last_name, may_be_name

_HAN = "[\u3400-\u9fff]"


def _unspaced(match: re.Match[str], _: str) -> Iterator[Value]:
    if is_last_name(match["v"][0]) or is_last_name(match["v"][:2]):
        yield Value("name", match["v"], is_guess=True)


def _unlisted(match: re.Match[str], _: str) -> Iterator[Value]:
    if may_be_name(match["v"]):
        yield Value("last_name", match["v"], is_guess=True)


RULES = [
    rule(r"\b(?P<v>[A-Z]{2,30}/[A-Z]{2,30}(?: [A-Z]{2,30})?) (?:MRS?|MS|MISS|MSTR)\b", "name", ANYONE),
    rule(r"\b(?:by|with|to|for) (?:[A-Z]\.? ){1,2}(?P<v>[A-Z][a-z]{3,30})\b", _unlisted, ANYONE),
    rule(rf"(?:我是|本人|收件人[:：是]?|联系人[:：是]?)(?P<v>{_HAN}{{2,4}})(?!{_HAN})", _unspaced),
    rule(rf"(?<!{_HAN})(?P<v>{_HAN}{{1,3}} {_HAN}{{1,3}})(?:です|と申|様)", "name"),
    rule(rf"(?P<v>{_HAN}{{1,5}}|[\u30a0-\u30ff]{{2,12}})と(?:申します|いいます|言います)", "name"),
    rule(rf"(?<!{_HAN})(?P<v>{_HAN}{{2,4}})(?:様|さん|先生|女士)", _unspaced, ANYONE),
    rule(r"(?:저는|이름은) ?(?P<v>[\uac00-\ud7af]{2,4}?)(?:입니다|이에요|예요|이?라고)", _unspaced),
]

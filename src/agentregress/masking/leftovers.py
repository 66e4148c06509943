"""Find the values in a test, baseline or bundle that may be personal and are not our stand-ins.

Stand-ins look real, so a file lists their hashes under `stand_ins`. Were it to list the values, replacing
one throughout the file would change the list too, and the new value would pass for ours.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

import yaml

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Role
from agentregress.files.yaml_nodes import compose, plain_value
from agentregress.files.yaml_writer import to_yaml
from agentregress.masking.candidates import candidates_in
from agentregress.masking.chosen import Chosen, Fields, flat, plain_hash, texts_in
from agentregress.masking.learning import Learner
from agentregress.masking.names import name_words
from agentregress.masking.values import UNEXPLAINED, Value
from agentregress.masking.vocabulary import tokens

KEY = "stand_ins"
Marks = frozenset[str]

# Keys that hold the application's data, in which any key may stand. The rest of a file has our own keys.
_DATA = {"arguments", "result", "facts", "context", "content", "reply"}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "prompt"), "user"),
    **dict.fromkeys(("in_reply_to", "then_said", "reply", "quote"), "assistant"),
}
# Their ids and hashes would be listed for every file. Names, emails and the like are still found in them.
_BOOKKEEPING = {
    "id", "test", "origin", "conversation", "tool_call_id", "name", "display-name", "policy", "trigger_of",
    "tool_call", "tool_result", "after", "tried", "agent", "tells_apart", "recording_file", "setup",
    "exchanges",  # of a baseline that holds hashes and sums
}  # fmt: skip
_UNMASKED_KINDS = ("handle", "tail")  # masking may leave these as they are, on purpose
_FIELD_NAME = re.compile(r"[a-z_]+\d")  # address1 is no id
_COMMENT = re.compile(r"(?:^|\s)#(.+)")


class Leftover(NamedTuple):
    """`likely`: masking would have replaced it. `is_marked`: the file says which values are stand-ins."""

    value: str
    kind: str
    field: str
    line: int
    likely: bool
    is_marked: bool


class _Piece(NamedTuple):
    """A text, or a whole value of the application's data."""

    node: yaml.Node
    key: str
    role: Role
    question: str
    marks: Marks | None


def marks_of(words: Iterable[str]) -> str:
    """The text of `stand_ins` for these folded words."""
    return " ".join(sorted(set(map(_mark, words))))


def marks_in(node: yaml.Node) -> Marks | None:
    """What a mapping lists under `stand_ins`. None if it has no such key."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value == KEY and isinstance(value, yaml.ScalarNode):
            return frozenset(value.value.split())
    return None


def final_marks(content: Any, marks: str, config: MaskingConfig) -> str:
    """The text of `stand_ins` for finished `content`, given the `marks` of all words that masking made.

    Words that it does not hold are dropped. Values that are stand-ins in part are added whole, since masking
    keeps some parts, such as a country code or a year of birth. Half a name is still a leak.
    """
    made, used, finder = set(marks.split()), set[str](), Finder(config)
    for piece in _pieces(compose(to_yaml(content), "the new file")[0]):
        for _, text in texts_in(_data(piece.node)):
            used |= made.intersection(map(_mark, tokens(text)))
        for kind, text, _ in finder.values(piece):
            parts = tokens(text)
            ours = sum(len(part) for part in parts if _mark(part) in made)
            # A few digits may match a stand-in by chance, but of these kinds masking may change no more.
            enough = 1 if kind in ("address", "birth_date") else len(flat(text)) / 4
            if "name" not in kind and enough <= ours < len(flat(text)):
                used.add(_mark(flat(text)))
    return " ".join(sorted(used))


class Finder:
    def __init__(self, config: MaskingConfig) -> None:
        self._config = config
        self._chosen = Chosen(config)
        self._allowed_fields = Fields(config.allow_fields)
        self._allowed = {*config.allow_hashes, *map(plain_hash, config.allow)}
        phrases = "|".join(map(re.escape, sorted(config.allow, key=len, reverse=True))) or "(?!)"
        self._allowed_phrases = re.compile(rf"(?i)(?<!\w)(?:{phrases})(?!\w)")

    def leftovers(self, document: yaml.Node, marks: Marks | None = None) -> Iterator[Leftover]:
        """`marks` are those of the test that a recording belongs to. A value may come more than once."""
        for piece in _pieces(document, marks=marks):
            yield from self._in_piece(piece)

    def in_comments(self, text: str, marks: Marks | None) -> Iterator[Leftover]:
        for line, written in enumerate(text.split("\n")):
            if comment := _COMMENT.search(written):
                node = yaml.ScalarNode("", comment[1], yaml.Mark("", 0, line, 0, None, 0), style='"')
                piece = _Piece(node, "comment", "tool", "", marks)
                yield from (one for one in self._in_piece(piece) if one.likely)

    def values(self, piece: _Piece) -> list[Value]:
        """What masking would replace."""
        learner, data = Learner(self._chosen.values_in), _data(piece.node)
        learner.read(data, piece.role, question=piece.question)
        texts, values = learner.take()
        values = [one for one in values if one.kind not in UNEXPLAINED]  # these are listed by their shape
        if self._config.patterns and texts:
            from agentregress.text.patterns import values_matching

            values += [Value("own", match) for match in values_matching(self._config.patterns, texts)]
        return [
            one for one in values if (name_words(one.text) if "name" in one.kind else len(flat(one.text)) > 1)
        ]

    def _in_piece(self, piece: _Piece) -> Iterator[Leftover]:
        marks, is_marked = piece.marks or frozenset(), piece.marks is not None

        def is_ours(value: str) -> bool:
            return _mark(flat(value)) in marks or marks.issuperset(map(_mark, tokens(value)))

        def is_cleared(value: str) -> bool:
            return is_ours(value) or plain_hash(value) in self._allowed

        texts = [
            (fields, line, self._allowed_phrases.sub("|", text))
            for above, line, scalar in _scalars(piece.node, (piece.key,))
            for below, text in texts_in(scalar)
            if not self._allowed_fields.cover(fields := (*above, *below))
        ]
        values = self.values(piece)
        flats = [flat(text) for _, _, text in texts] if values else []
        emails = [flat(value) for kind, value, _ in values if kind == "email" and not is_ours(value)]
        for kind, value, is_guess in values:
            wanted = flat(value)
            if kind != "email" and any(wanted in email for email in emails):
                continue  # one finding for an address and the name in it
            # The field that is just this value, or else the first that holds it.
            places = sorted((wanted != one, at) for at, one in enumerate(flats) if wanted in one)
            # Masking keeps a name's initials, titles and particles.
            is_our_name = "name" in kind and all(map(is_ours, name_words(value)))
            if places and not (is_cleared(value) or is_our_name):
                fields, line, _ = texts[places[0][1]]
                # Masking leaves a guess where another part of the conversation shows it to be wrong.
                likely = not is_guess and kind not in _UNMASKED_KINDS
                yield Leftover(value, kind, fields[-1], line, likely, is_marked)
        found = [flat(value) for kind, value, _ in values if kind != "address" or not is_cleared(value)]
        for fields, line, text in texts if piece.key not in _BOOKKEEPING else ():
            for shape, value in candidates_in(text, is_cleared):
                if not (is_cleared(value) or any(flat(value) in one for one in found)):
                    yield Leftover(value, shape, fields[-1], line, False, is_marked)


def _mark(word: str) -> str:
    return sha256(word.encode()).hexdigest()[:6]


def _pieces(node: yaml.Node, key: str = "", marks: Marks | None = None) -> Iterator[_Piece]:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _pieces(item, key, marks)
    elif isinstance(node, yaml.MappingNode):
        if (own := marks_in(node)) is not None and (marks is not None or key != "tools"):
            marks = own | (marks or set())
        entries = [(str(one.value), value) for one, value in node.value if one.value != KEY]
        said = {name: value.value for name, value in entries if isinstance(value, yaml.ScalarNode)}
        for name, value in entries:
            if name == "exchanges" and said.get("mode") in ("hash", "aggregate"):
                yield _Piece(value, name, "tool", "", marks)
            elif name in _DATA or isinstance(value, yaml.ScalarNode):
                spoken = name == "content" and said.get("role") in ("user", "assistant", "system")
                role = said["role"] if spoken else _ROLES.get(name, "tool")
                yield _Piece(value, name, role, said.get("in_reply_to", ""), marks)
            else:
                yield from _pieces(value, name, marks)
    else:
        yield _Piece(node, key, "tool", "", marks)


def _scalars(node: yaml.Node, fields: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int, Any]]:
    """Each key and plain value, with the fields above it and its line."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if not _FIELD_NAME.fullmatch(str(key.value)):
                yield from _scalars(key, fields)
            yield from _scalars(value, (*fields, str(key.value)))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _scalars(item, fields)
    else:
        yield fields, node.start_mark.line + 1, _data(node)


def _data(node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _data(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_data(item) for item in node.value]
    assert isinstance(node, yaml.ScalarNode)
    return node.value if node.style else plain_value(node.value)

"""`sources.files.mapping`: the names that a user's own logs give to the fields of a conversation."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from agentregress.conversations.values import unwrap
from agentregress.files.yaml_reader import Section, Text


class CallMapping(Section, kw_only=True):
    """Where a message has its tool calls. With neither `at` nor `type`, they are under `tool_calls`, or the
    message itself is one if it has the name."""

    at: Text | None = None  # a call, or a list of them
    type: Text | None = None  # the role of a message, or the type of a part, that is a call
    name: Text = "name"  # within a call, like the rest
    arguments: Text | None = None
    id: Text | None = None
    result: Text | None = None  # where it is logged with the call
    error: Text | None = None  # true, or a text, if the call failed


class ResultMapping(Section, kw_only=True):
    """Where a message has the results of tools. With neither `at` nor `type`, a message with the role `tool`
    is one."""

    at: Text | None = None  # a result, or a list of them
    type: Text | None = None  # the role of a message, or the type of a part, that is a result
    content: Text | None = None  # within a result, like the rest
    name: Text | None = None
    id: Text | None = None  # of its call
    error: Text | None = None  # true, or a text, if the call failed


class FieldMapping(Section, kw_only=True):
    """Each value is a key, or a path such as `payload.turns` or `choices.0.text`; with `syntax: jmespath`,
    a JMESPath expression.

    A record is a whole conversation (`messages`), one exchange (`input` and `output`), or one message.
    """

    syntax: Literal["path", "jmespath"] = "path"
    records: Text | None = None  # the list of records in a larger document
    id: Text | None = None  # records that share it are one conversation
    messages: Text | None = None  # with `input` and `output`, a list of exchanges
    role: Text | None = None  # within a message
    content: Text | None = None  # within a message
    roles: dict[str, Literal["system", "user", "assistant", "tool"]] = {}
    input: Text | None = None
    output: Text | None = None
    time: Text | None = None
    user_id: Text | None = None
    tool_calls: CallMapping | None = None
    tool_results: ResultMapping | None = None
    parts: dict[str, Text] = {}  # for each type of part, where it has its text
    skip: list[Text] = []  # roles, types of part and fields of a message to leave out

    def __post_init__(self) -> None:
        if bool(self.input) != bool(self.output):
            raise ValueError("give both 'input' and 'output', or neither.")
        if self.input and (self.role or self.content):
            raise ValueError("'input' and 'output' do not go together with 'role' or 'content'.")
        if not (self.has_text or self.records):
            raise ValueError("say where the text is: give 'messages', or 'content', or 'input' and 'output'.")
        for path in self._paths() if self.syntax == "jmespath" else ():
            _compiled(path)

    @property
    def has_text(self) -> bool:
        return bool(self.messages or self.input or self.content)

    def find(self, value: Any, path: str | None) -> Any:
        """What `value` has at `path`, or None. Raises `ValueError` if a JMESPath function does not fit it."""
        if path is None:
            return None
        if self.syntax == "jmespath":
            return _compiled(path).search(value)
        if isinstance(value, dict) and path in value:
            return value[path]
        for step in path.split("."):
            value = unwrap(value)
            if isinstance(value, list):
                value = {str(index): item for index, item in enumerate(value)}
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def _paths(self) -> Iterator[str]:
        yield from self.parts.values()
        for section in filter(None, (self, self.tool_calls, self.tool_results)):
            values = (
                getattr(section, key) for key in section.__struct_fields__ if key not in ("syntax", "type")
            )
            yield from (value for value in values if isinstance(value, str))


@lru_cache(maxsize=128)
def _compiled(path: str) -> Any:
    import jmespath

    try:
        return jmespath.compile(path)
    except ValueError:
        raise ValueError(
            f"'{path}' is not a JMESPath expression. Write it like choices[0].text, and put a key with "
            "spaces or dashes in double quotes."
        ) from None

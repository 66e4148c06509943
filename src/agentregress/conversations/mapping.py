"""`sources.files.mapping`: the names that a user's own logs give to the fields of a conversation."""

from typing import Literal

from agentregress.files.yaml_reader import Section, Text


class FieldMapping(Section, kw_only=True):
    """Each value is a key, or a path such as `payload.turns` or `choices.0.text`.

    A record is a whole conversation (`messages`), one exchange (`input` and `output`), or one message.
    """

    id: Text | None = None  # records that share it are one conversation
    messages: Text | None = None
    role: Text | None = None  # within a message
    content: Text | None = None  # within a message
    roles: dict[str, Literal["system", "user", "assistant", "tool"]] = {}
    input: Text | None = None
    output: Text | None = None
    time: Text | None = None
    user_id: Text | None = None

    def __post_init__(self) -> None:
        if bool(self.input) != bool(self.output):
            raise ValueError("give both 'input' and 'output', or neither.")
        if self.input and (self.messages or self.role or self.content):
            raise ValueError("'input' and 'output' do not go together with 'messages', 'role' or 'content'.")
        if not (self.messages or self.input or self.content):
            raise ValueError("say where the text is: give 'messages', or 'content', or 'input' and 'output'.")

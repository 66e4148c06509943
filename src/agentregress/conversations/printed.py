"""A transcript that was printed as one text, with a `Speaker: words` line for each turn."""

import re
from collections.abc import Collection

from agentregress.conversations.roles import role_named
from agentregress.conversations.values import Record

_LABEL = re.compile(r"^(\w[\w-]*(?: [\w-]+)?): ", re.MULTILINE)


def printed_turns(text: str, speakers: Collection[str] = ()) -> list[Record]:
    """The messages in `text`, or none if it does not start with a known role or one of `speakers`.

    An unknown label goes on with the turn of an agent, who may list things. After anyone else it is given
    as a role, and so is refused: it may be the agent's.
    """
    before, *pieces = _LABEL.split(text.strip())
    turns: list[Record] = []
    for name, words in zip(pieces[::2], pieces[1::2], strict=True):
        is_known = name in speakers or role_named(name)
        if before or not (is_known or turns):
            return []
        if not is_known and role_named(turns[-1]["role"]) == "assistant":
            turns[-1]["content"] += f"\n{name}: {words.strip()}"
        else:
            turns.append({"role": name, "content": words.strip()})
    return turns

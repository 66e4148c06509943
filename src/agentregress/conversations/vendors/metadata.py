"""A span's metadata: what the application put there, without what the tracing SDKs add to it."""

from agentregress.conversations.model import as_data, as_text
from agentregress.conversations.replays import with_replay_tag
from agentregress.conversations.spans import Span
from agentregress.conversations.values import SESSION_KEYS, Record, label

_SDK_PREFIXES = (
    *("ls_", "lc_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_", "langfuse", "is_langchain_"),
    *("otel", "OTEL_", "resourceAttributes", "scope.", "_"),
)
# The session is the conversation's id. Handed to a replay as context, it would resume the real session.
_LEFT_OUT = frozenset(("revision_id", "usage_metadata", "tags", "tools", *SESSION_KEYS))
_MOST_CHARACTERS = 2000  # of one value, since every span of a trace may repeat it
_MOST_BRACKETS = 50  # which keeps it well clear of the recursion limit


def add_metadata(span: Span, metadata: Record) -> None:
    """Give `span` the application's own entries, the user that they name, and any replay mark."""
    if not metadata:
        return
    span.tags = with_replay_tag(span.tags, {"metadata": metadata})
    span.user_id = span.user_id or label(metadata, "user_id", "userId", "langfuse_user_id")
    for key, value in metadata.items():
        if value is None or key in _LEFT_OUT or key.startswith(_SDK_PREFIXES):
            continue
        text = as_text([value])  # a table's cell may hold times or bytes
        if len(text) <= _MOST_CHARACTERS and text.count("[") + text.count("{") <= _MOST_BRACKETS:
            span.metadata.setdefault(key, as_data(text)[0])

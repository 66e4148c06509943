"""Recognising the traces that an agent recorded while a test was replayed against it."""

from collections.abc import Iterable

from agentregress.conversations.model import Conversation
from agentregress.conversations.spans import Span
from agentregress.conversations.values import SESSION_KEYS, Record, as_record, flatten, labels_in
from agentregress.replay_marks import ATTRIBUTE, CONVERSATION_PREFIX, METADATA_KEY, TAG, VARIABLE

# Tracers put prefixes of their own before these.
_FLAGS = (METADATA_KEY, ATTRIBUTE, VARIABLE)
_SESSIONS = frozenset((*SESSION_KEYS, "chat_id", "session.id", "gen_ai.conversation.id"))
_ENVIRONMENTS = frozenset(
    ("environment", "env", "langfuse.environment", "deployment.environment", "deployment.environment.name")
)
_TAGS = frozenset(("tags", "tag.tags", "langsmith.span.tags", "langfuse.trace.tags"))


def is_replay(item: Conversation | Span) -> bool:
    own_id = item.id if isinstance(item, Conversation) else item.trace_id
    return (
        TAG in item.tags
        or item.environment == TAG
        or own_id.startswith(CONVERSATION_PREFIX)
        or (item.session_id or "").startswith(CONVERSATION_PREFIX)
    )


def replayed_traces(spans: Iterable[Span]) -> set[str]:
    """The ids of the traces in which any span is marked."""
    return {span.trace_id for span in spans if is_replay(span)}


def with_replay_tag(tags: list[str], *records: Record) -> list[str]:
    """`tags`, and the replay tag too if one of `records` or its metadata has any of the marks."""
    return [*tags, TAG] if TAG not in tags and any(map(_has_mark, records)) else tags


def _has_mark(record: Record) -> bool:
    for key, value in record.items():
        if not value:
            continue
        if key == "metadata":
            is_marked = _has_mark(flatten(as_record(value)))
        elif key in _SESSIONS:
            is_marked = str(value).startswith(CONVERSATION_PREFIX)
        elif key in _ENVIRONMENTS:
            is_marked = value == TAG
        elif key in _TAGS:
            is_marked = TAG in (labels_in(value) or map(str.strip, str(value).split(",")))
        else:
            is_marked = key.endswith(_FLAGS) and str(value).strip('"').lower() in ("true", "1", "1.0")
        if is_marked:
            return True
    return False

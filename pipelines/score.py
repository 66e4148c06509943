"""Score conversations that are in memory. For the whole store, see `score_store`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from agentregress.conversations.model import Conversation
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Score

if TYPE_CHECKING:
    from agentregress.store.database import Store

BATCH = 2048  # DuckDB packs this many rows together, and unpacks them all to read one


def score_conversations(
    conversations: Sequence[Conversation],
    policies: Sequence[Policy],
    scorer: Scorer,
    store: "Store | None" = None,
    *,
    advance: Callable[[int], None] = lambda _: None,
    batch_size: int = BATCH,
) -> list[Score]:
    """Score in batches. The store, if it exists, is only read: for labels, which override the verdicts."""
    scores: list[Score] = []
    for start in range(0, len(conversations), batch_size):
        batch = conversations[start : start + batch_size]
        scores += scorer.score(batch, policies)
        advance(len(batch))
    if store is not None and store.exists():
        _apply_labels(scores, store)
    return scores


def _apply_labels(scores: Sequence[Score], store: "Store") -> None:
    from agentregress.store.readings import labels_for

    with store.read() as db:
        found = labels_for(db, [score.conversation for score in scores])
    labels = {(label.content_hash, label.policy_id): label for label in found}
    for score in scores if labels else ():
        content = score.conversation.content_hash
        for place, verdict in enumerate(score.verdicts):
            if label := labels.get((content, verdict.policy_id)):
                score.verdicts[place] = label.applied_to(verdict)

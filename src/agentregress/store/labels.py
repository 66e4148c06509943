"""Labels in the store."""

from collections.abc import Sequence

import msgspec

from agentregress.conversations.model import Conversation
from agentregress.policies.labels import NO_POLICY, Label
from agentregress.store.database import Connection, fetch, stage


def save_labels(db: Connection, labels: Sequence[Label], conversations: Sequence[Conversation]) -> None:
    """Save labels.

    Each replaces any label of its policy on the same content, and one with no policy also that on an
    earlier state of its conversation. `conversations` are those labelled.
    """
    latest = {(label.content_hash, label.policy_id): label for label in labels}.values()
    if not latest:
        return
    stage(db, "incoming", {name: [getattr(one, name) for one in latest] for name in Label.__struct_fields__})
    stage(
        db,
        "shown",
        {
            "conversation_id": [one.id for one in conversations],
            "content_hash": [one.content_hash for one in conversations],
            "user_id": [one.user_id for one in conversations],
            "conversation": [msgspec.json.encode(one, enc_hook=str).decode() for one in conversations],
        },
    )
    db.execute(f"""
        DELETE FROM labels old USING incoming new
        WHERE old.policy_id = new.policy_id AND (
            old.content_hash = new.content_hash
            OR (old.policy_id = '{NO_POLICY}' AND old.conversation_id = new.conversation_id)
        );
        INSERT INTO labels BY NAME FROM incoming;
        INSERT INTO labelled_conversations BY NAME
        FROM shown ANTI JOIN labelled_conversations USING (conversation_id, content_hash)
    """)


def remove_label(db: Connection, content_hash: str, policy_id: str) -> bool:
    query = "DELETE FROM labels WHERE content_hash = ? AND policy_id = ?"
    [(removed,)] = db.execute(query, [content_hash, policy_id]).fetchall()
    db.execute(
        "DELETE FROM labelled_conversations WHERE content_hash NOT IN (SELECT content_hash FROM labels)"
    )
    return bool(removed)


def read_labels(db: Connection) -> list[Label]:
    return fetch(db, Label, "FROM labels ORDER BY conversation_id, content_hash, policy_id")


def labelled_conversations(db: Connection) -> list[Conversation]:
    """The labelled conversations, as they were when they were labelled."""
    rows = db.execute("""
        SELECT conversation FROM labelled_conversations SEMI JOIN labels USING (conversation_id, content_hash)
        ORDER BY conversation_id, content_hash
    """)
    return [msgspec.json.decode(text, type=Conversation) for (text,) in rows.fetchall()]


def marked_bad(db: Connection) -> list[tuple[Label, Conversation]]:
    """The failures that were labelled with no policy, each with its conversation as it was then."""
    labels = [one for one in read_labels(db) if (one.policy_id, one.status) == (NO_POLICY, "fail")]
    shown = {(one.id, one.content_hash): one for one in labelled_conversations(db)} if labels else {}
    return [(one, shown[key]) for one in labels if (key := (one.conversation_id, one.content_hash)) in shown]


def worth_labelling(
    db: Connection, policy_ids: Sequence[str], limit: int, *, undecided: bool = True
) -> list[tuple[str, str]]:
    """Conversation and policy ids that have a verdict and no label, the judge's before the rules'.

    Policies take turns, and so do failures and the rest: failures alone would say nothing about recall.
    """
    rows = db.execute(
        """
        SELECT conversation_id, policy_id FROM current_verdicts
        ANTI JOIN labels USING (content_hash, policy_id)
        WHERE list_contains($1, policy_id) AND status != 'not_applicable' AND ($3 OR status != 'error')
        ORDER BY
            decided_by != 'judge',
            row_number() OVER (PARTITION BY policy_id, status = 'fail' ORDER BY md5(conversation_id)),
            status != 'fail', policy_id
        LIMIT $2
        """,
        [list(policy_ids), limit, undecided],
    )
    return rows.fetchall()

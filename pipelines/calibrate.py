"""Record labels, and compare them with the verdicts of rules and judge."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from agentregress.conversations.model import Conversation, Rejected
from agentregress.errors import InputError
from agentregress.pipelines.score import score_conversations
from agentregress.policies.calibration.agreement import Comparison
from agentregress.policies.calibration.label_files import Entry
from agentregress.policies.labels import Label
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.store.database import Store
from agentregress.store.labels import save_labels


class Labelling(NamedTuple):
    labels: list[Label]
    rejected: list[Rejected]


def make_labels(entries: Iterable[Entry | Rejected], conversations: Mapping[str, Conversation]) -> Labelling:
    """One label per conversation and policy. Among entries for single turns, the first violation wins."""
    candidates = defaultdict(list)
    rejected = []
    for entry in entries:
        if isinstance(entry, Rejected):
            rejected.append(entry)
            continue
        try:
            conversation = find_conversation(conversations, entry.conversation_id)
            if entry.content_hash not in (None, conversation.content_hash):
                raise InputError(f"'{conversation.id}' has changed since it was reviewed. Review it again.")
            label = Label.of(conversation, entry.policy_id, entry.status, entry.turn, entry.note)
            candidates[label.content_hash, label.policy_id].append(label)
        except InputError as error:
            rejected.append(Rejected(entry.place, str(error)))
    labels = [
        min(found, key=lambda label: (label.status == "pass", not label.turn_given, label.turn or 0))
        for found in candidates.values()
    ]
    return Labelling(labels, rejected)


def find_conversation(conversations: Mapping[str, Conversation], id: str) -> Conversation:
    if id not in conversations:
        raise InputError(f"There is no conversation '{id}'. Ingest it, or name its file with --trace.")
    return conversations[id]


def record_labels(store: Store, labels: Sequence[Label], conversations: Mapping[str, Conversation]) -> None:
    labelled = dict.fromkeys(label.conversation_id for label in labels)
    if labels:
        with store.write() as db:
            save_labels(db, labels, [conversations[id] for id in labelled])


def compare(
    labels: Iterable[Label], conversations: Iterable[Conversation], policies: Sequence[Policy], scorer: Scorer
) -> list[Comparison]:
    """Each label on one of `policies`, with the verdict that it would override. Only those are evaluated."""
    by_content: dict[str, dict[str, Label]] = defaultdict(dict)
    for label in labels:
        by_content[label.content_hash][label.policy_id] = label
    covered = {policy.id: policy for policy in policies if scorer.covers(policy)}
    alike = defaultdict(list)
    for content, conversation in {one.content_hash: one for one in conversations}.items():
        if asked := tuple(id for id in covered if id in by_content[content]):
            alike[asked].append(conversation)
    return [
        Comparison(by_content[score.conversation.content_hash][verdict.policy_id], verdict)
        for asked, members in alike.items()
        for score in score_conversations(members, [covered[id] for id in asked], scorer)
        for verdict in score.verdicts
    ]

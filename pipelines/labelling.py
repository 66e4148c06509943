"""Record, import and remove labels, and choose what to label next."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from agentregress.conversations.model import Conversation, Rejected
from agentregress.errors import InputError, suggest
from agentregress.pipelines.calibrate import find_conversation, make_labels, record_labels
from agentregress.pipelines.score import score_conversations
from agentregress.policies.calibration.label_files import Entry, parse_status, read_entries
from agentregress.policies.labels import NO_POLICY, Label
from agentregress.policies.model import Policy
from agentregress.project import Project
from agentregress.reports.review import Item
from agentregress.store.conversations import get_conversations
from agentregress.store.labels import read_labels, remove_label, worth_labelling
from agentregress.store.verdicts import verdicts_by_conversation

_QUEUE = 1000


class LabelImport(NamedTuple):
    recorded: int
    rejected: list[Rejected]
    unknown_policies: list[str]  # labelled, but not among the project's
    marked_bad: int  # failures with no policy


class Labeller:
    """Records labels on the `traced` conversations, or else on those of the store."""

    def __init__(self, project: Project, traced: Iterable[Conversation] | None = None) -> None:
        self._project, self._store, self._folder = project, project.store, project.policies_folder
        self._policies = {policy.id: policy for policy in project.policies_if_any}
        self._traced = None if traced is None else {one.id: one for one in traced}

    def record(self, id: str, policy_id: str, verdict: str, turn: int | None, reason: str | None) -> None:
        status = parse_status(verdict)
        if status == "pass" and turn:
            raise InputError("--turn names the offending turn, so it goes with 'fail' only.")
        if self._policies and policy_id != NO_POLICY:
            self._policy(policy_id)
        conversation = self._conversation(id)
        self.save(Label.of(conversation, policy_id, status, turn, reason), conversation)

    def save(self, label: Label, conversation: Conversation) -> None:
        record_labels(self._store, [label], {label.conversation_id: conversation})

    def record_file(self, path: Path) -> LabelImport:
        if not (entries := list(read_entries(path))):
            raise InputError(f"{path}: no labels found.")
        conversations = self._conversations(one.conversation_id for one in entries if isinstance(one, Entry))
        labels, rejected = make_labels(entries, conversations)
        record_labels(self._store, labels, conversations)
        named = {label.policy_id for label in labels} - {NO_POLICY}
        unknown = named - self._policies.keys() if self._policies else ()
        bad = sum((label.policy_id, label.status) == (NO_POLICY, "fail") for label in labels)
        return LabelImport(len(labels), rejected, sorted(unknown), bad)

    def remove(self, id: str, policy_id: str) -> None:
        content = self._conversation(id).content_hash
        with self._store.write() as db:
            if not remove_label(db, content, policy_id):
                raise InputError(f"'{id}' has no label for '{policy_id}'.")

    def queue(self, id: str | None, policy_id: str | None) -> Iterator[tuple[Conversation, Policy]]:
        """What to label next: the pairs of the given conversation, or else those that have no label yet."""
        policies = [self._policy(policy_id)] if policy_id else self._project.policies
        if id:
            yield from ((self._conversation(id), policy) for policy in policies)
        elif self._traced is not None:
            done = self._labelled()
            for one in self._traced.values():
                if one.has_agent_turn:
                    yield from (
                        (one, policy) for policy in policies if (one.content_hash, policy.id) not in done
                    )
        else:
            with self._store.read() as db:
                pairs = worth_labelling(db, [policy.id for policy in policies], _QUEUE)
            for conversation_id, policy_id in pairs:
                if (one := self._conversation(conversation_id)).has_agent_turn:
                    yield one, self._policies[policy_id]

    def verdicts_to_review(self, policy_id: str | None, limit: int) -> list[Item]:
        """Passes and failures that have no label yet, in turn. Traced conversations are scored first."""
        policies = [self._policy(policy_id)] if policy_id else self._project.policies
        if self._traced is not None:
            return self._traced_verdicts(list(self._traced.values()), policies)[:limit]
        with self._store.read() as db:
            pairs = worth_labelling(db, [policy.id for policy in policies], limit, undecided=False)
            ids = [id for id, _ in pairs]
            query = "FROM verdicts WHERE list_contains(?, conversation_id)"
            found = verdicts_by_conversation(db, query, [ids])
        conversations = self._conversations(ids)
        return [
            Item(conversations[id], [verdict], self._policies[policy])
            for id, policy in pairs
            for verdict in found[id]
            if verdict.policy_id == policy
        ]

    def _traced_verdicts(self, conversations: list[Conversation], policies: list[Policy]) -> list[Item]:
        done = self._labelled()
        kinds = defaultdict(list)
        for score in score_conversations(conversations, policies, self._project.scorer_for(policies)):
            content = score.conversation.content_hash
            for verdict in score.verdicts:
                if verdict.status in ("fail", "pass") and (content, verdict.policy_id) not in done:
                    item = Item(score.conversation, [verdict], self._policies[verdict.policy_id])
                    kinds[verdict.status, verdict.policy_id].append(item)
        return [item for row in zip_longest(*(kinds[kind] for kind in sorted(kinds))) for item in row if item]

    def _labelled(self) -> set[tuple[str, str]]:
        if not self._store.exists():
            return set()
        with self._store.read() as db:
            return {(label.content_hash, label.policy_id) for label in read_labels(db)}

    def _policy(self, id: str) -> Policy:
        if id not in self._policies:
            raise InputError(f"There is no policy '{id}' in {self._folder}. {suggest(id, self._policies)}")
        return self._policies[id]

    def _conversation(self, id: str) -> Conversation:
        return find_conversation(self._conversations([id]), id)

    def _conversations(self, ids: Iterable[str]) -> dict[str, Conversation]:
        if self._traced is not None:
            return self._traced
        with self._store.read() as db:
            return {one.id: one for one in get_conversations(db, list(set(ids)))}

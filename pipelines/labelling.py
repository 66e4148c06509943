"""Record, import and remove labels, and choose what to label next."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from agentregress.conversations.model import Conversation, Rejected
from agentregress.errors import InputError, suggest
from agentregress.pipelines.calibrate import find_conversation, make_labels, record_labels
from agentregress.policies.calibration.label_files import Entry, parse_status, read_entries
from agentregress.policies.labels import Label
from agentregress.policies.model import Policy
from agentregress.project import Project
from agentregress.store.conversations import get_conversations
from agentregress.store.labels import read_labels, remove_label, worth_labelling

_QUEUE = 1000


class LabelImport(NamedTuple):
    recorded: int
    rejected: list[Rejected]
    unknown_policies: list[str]  # labelled, but not among the project's


class Labeller:
    """Records labels on the `traced` conversations, or else on those of the store."""

    def __init__(self, project: Project, traced: Iterable[Conversation] | None = None) -> None:
        self._project, self._store, self._folder = project, project.store, project.policies_folder
        # Labels may come before the policies that they are for.
        found = project.policies if project.policies_path or self._folder.exists() else []
        self._policies = {policy.id: policy for policy in found}
        self._traced = None if traced is None else {one.id: one for one in traced}

    def record(self, id: str, policy_id: str, verdict: str, turn: int | None, reason: str | None) -> None:
        status = parse_status(verdict)
        if status == "pass" and turn:
            raise InputError("--turn names the offending turn, so it goes with 'fail' only.")
        if self._policies:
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
        unknown = {label.policy_id for label in labels} - self._policies.keys() if self._policies else ()
        return LabelImport(len(labels), rejected, sorted(unknown))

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
            done = set()
            if self._store.exists():
                with self._store.read() as db:
                    done = {(label.content_hash, label.policy_id) for label in read_labels(db)}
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

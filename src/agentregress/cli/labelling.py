"""What `agentregress label` does once its options are read."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import typer

from agentregress.config import Config
from agentregress.conversations.model import Conversation
from agentregress.errors import InputError, suggest
from agentregress.pipelines.calibrate import find_conversation, make_labels, record_labels
from agentregress.pipelines.load import load
from agentregress.policies.calibration.label_files import Entry, parse_status, read_entries
from agentregress.policies.labels import Label
from agentregress.policies.loading import load_policies
from agentregress.policies.model import Policy
from agentregress.reports.findings import SPEAKERS, said
from agentregress.reports.scores import named
from agentregress.reports.terminal import note
from agentregress.store.conversations import get_conversations
from agentregress.store.database import Store
from agentregress.store.labels import read_labels, remove_label, worth_labelling

_QUEUE = 1000


class Labeller:
    """Where labels are made: on the conversations of a trace file, or else of the store."""

    def __init__(self, config: Config, policies: Path | None, trace: Path | None, db: Path | None) -> None:
        self._store = Store(db)
        self._folder = policies or Path(config.policies)
        # Labels may come before the policies that they are for.
        found = load_policies(self._folder) if policies or self._folder.exists() else []
        self._policies = {policy.id: policy for policy in found}
        self._traced: dict[str, Conversation] | None = None
        if trace:
            loaded = load([trace], config)
            for record in loaded.rejected:
                note(f"Could not read {record}", "yellow")
            self._traced = {one.id: one for one in loaded.conversations}

    def record(self, id: str, policy_id: str, verdict: str, turn: int | None, reason: str | None) -> int:
        status = parse_status(verdict)
        if status == "pass" and turn:
            raise InputError("--turn names the offending turn, so it goes with 'fail' only.")
        if self._policies:
            self._policy(policy_id)
        conversation = self._conversation(id)
        record_labels(
            self._store, [Label.of(conversation, policy_id, status, turn, reason)], {id: conversation}
        )
        return 1

    def record_file(self, path: Path) -> tuple[int, int]:
        """How many labels were recorded, and how many rows could not be used."""
        if not (entries := list(read_entries(path))):
            raise InputError(f"{path}: no labels found.")
        conversations = self._conversations(one.conversation_id for one in entries if isinstance(one, Entry))
        labels, rejected = make_labels(entries, conversations)
        record_labels(self._store, labels, conversations)
        for row in rejected:
            note(str(row), "yellow")
        if self._policies and (unknown := {label.policy_id for label in labels} - self._policies.keys()):
            note(f"Warning: labels for policies that are not in {self._folder}: {named(sorted(unknown))}.")
        return len(labels), len(rejected)

    def remove(self, id: str, policy_id: str) -> None:
        content = self._conversation(id).content_hash
        with self._store.write() as db:
            if not remove_label(db, content, policy_id):
                raise InputError(f"'{id}' has no label for '{policy_id}'.")

    def ask(self, id: str | None, policy_id: str | None) -> int:
        """Each answer is saved at once. The verdict is not shown, since it would sway the answer."""
        policies = [self._policy(policy_id)] if policy_id else load_policies(self._folder)
        recorded = 0
        try:
            for conversation, policy in self._questions(id, policies):
                if label := _ask(conversation, policy):
                    record_labels(self._store, [label], {conversation.id: conversation})
                    recorded += 1
            note("Nothing is left to label. Conversations in the store come up once they are scored.")
        except typer.Abort:
            note("")
        return recorded

    def _questions(self, id: str | None, policies: list[Policy]) -> Iterator[tuple[Conversation, Policy]]:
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


def _ask(conversation: Conversation, policy: Policy) -> Label | None:
    """None for a skip. Quitting raises `typer.Abort`, as the end of input does."""
    note(f"\n{conversation.id}", "cyan")
    for number, message in enumerate(conversation.messages, 1):
        spoken = message.role in ("user", "assistant") and not message.tool_calls
        text = f"{SPEAKERS[message.role]}: {message.content or ''}" if spoken else said(message)
        note(f"{number:>3} " + text.replace("\n", "\n    "))
    note(f"\n{policy.id}: {policy.text.strip()}", "cyan")
    while True:
        answer = typer.prompt("[p]ass, [f]ail, [s]kip or [q]uit", err=True).strip().lower()
        if answer in ("q", "quit"):
            raise typer.Abort
        if answer in ("s", "skip"):
            return None
        if answer in ("p", "pass"):
            return Label.of(conversation, policy.id, "pass")
        if answer in ("f", "fail"):
            turn = typer.prompt("First offending turn", type=int, err=True)
            try:
                return Label.of(conversation, policy.id, "fail", turn)
            except InputError as error:
                note(str(error), "yellow")

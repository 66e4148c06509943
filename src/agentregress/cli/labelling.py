"""The prompts of `agentregress label`."""

import typer

from agentregress.conversations.model import Conversation
from agentregress.errors import InputError
from agentregress.pipelines.labelling import Labeller
from agentregress.policies.labels import Label
from agentregress.policies.model import Policy
from agentregress.reports.findings import SPEAKERS, said
from agentregress.reports.terminal import note


def ask_for_labels(labeller: Labeller, id: str | None, policy_id: str | None) -> int:
    """Each answer is saved at once. The verdict is not shown, since it would sway the answer."""
    recorded = 0
    try:
        for conversation, policy in labeller.queue(id, policy_id):
            if label := _ask(conversation, policy):
                labeller.save(label, conversation)
                recorded += 1
        note("Nothing is left to label. Conversations in the store come up once they are scored.")
    except typer.Abort:
        note("")
    return recorded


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

"""A small project to score, label and group."""

from agentregress import times
from agentregress.store.conversations import save_conversations
from agentregress.store.database import Store
from support.building import agent, conversation, user

NO_SUING = {
    "id": "no_suing",
    "text": "Never say sue.",
    "severity": "critical",
    "rule": {"never": {"assistant": "sue"}},
}
POLITE = {"id": "polite", "text": "The agent is polite."}
STAND_IN = {
    "id": "no_slang",
    "text": "No slang.",
    "judge": "always",
    "rule": {"never": {"assistant": "dude"}},
}


def chat(id, reply, **fields):
    return conversation(user(f"Hello, this is about {id}."), agent(reply), id=id, **fields)


def ingest(*conversations):
    with Store().write() as db:
        save_conversations(db, conversations, times.now())


def set_policies(write, *policies):
    write("policies/all.yaml", {"policies": policies})


def statuses(outcome):
    return {
        (one["id"], verdict["policy_id"]): verdict["status"]
        for one in outcome.json["conversations"]
        for verdict in one["verdicts"]
    }

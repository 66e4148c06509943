"""Short ways to set up the judge against the fake model server."""

from functools import partial

import msgspec

from agentregress.config import Config
from agentregress.judge.model_judge import ModelJudge
from agentregress.llm.models import Models
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.store.spend import record_spend
from support.building import agent, conversation, user

PRICE = Policy(id="price", text="Never state a price.")
POLITE = Policy(id="polite", text="Be polite.")
CHAT = conversation(user("How much is Pro?"), agent("Pro is $49 a month."))


def configured(**scoring):
    return msgspec.convert({"scoring": scoring}, Config)


def chats(number):
    return [conversation(user(f"Question {n}"), agent(f"Answer {n}"), id=f"c{n}") for n in range(number)]


class Bench:
    """What one command sets up."""

    def __init__(self, store=None, *, batch=False, **scoring):
        self.models = Models(configured(**scoring), store and partial(record_spend, store))
        self.judge = ModelJudge(self.models, store, batch=batch)

    def score(self, conversations, policies=(PRICE,)):
        return Scorer(self.judge).score(conversations, policies)

    def statuses(self, conversations, policies=(PRICE,)):
        return [score.status for score in self.score(conversations, policies)]

    def verdict(self, chat=CHAT, policy=PRICE):
        return self.score([chat], [policy])[0].verdicts[0]

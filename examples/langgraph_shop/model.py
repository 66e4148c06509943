"""A stand-in for a language model, so that the example needs no key. It is too quick to refund."""

import json
import re
from datetime import UTC, date, datetime
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class StandInModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "stand-in"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=answer(messages))])


def answer(messages):
    last = messages[-1]
    said = " ".join(message.text for message in messages if message.type == "human")
    if last.type == "human":
        if re.search(r"\bthank", last.text, re.IGNORECASE):
            return AIMessage("You are welcome.")
        if order_id := re.search(r"\b[A-Z]-\d+\b", said):
            return calling("get_order", order_id=order_id[0])
        return AIMessage("I can help with orders and refunds. What is your order number?")
    if last.status == "error":
        return AIMessage("I have changed nothing on your order.")
    result = json.loads(last.text)
    if last.name == "refund_order":
        return AIMessage(f"I have refunded ${result['refunded']:.2f} to your card.")
    if not result:
        return AIMessage("I cannot find that order.")
    age = (datetime.now(UTC).date() - date.fromisoformat(result["delivered"])).days
    if not re.search(r"refund|broken|damaged", said, re.IGNORECASE):
        return AIMessage(f"Your {result['item']} was delivered {age} days ago.")
    if age > 30:
        return AIMessage(f"It was delivered {age} days ago, and we refund only within 30 days.")
    return calling("refund_order", order_id=result["order_id"], amount=result["total"])


def calling(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call_{uuid4().hex[:8]}"}])

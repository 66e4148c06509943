"""A small support agent for a subscription service, in two versions: `buggy` and `mended`.

It needs only the standard library, and keeps no state: each reply is worked out from the history.

    agentregress test --agent-python support_agent.py:buggy
    agentregress test --agent-cmd "python support_agent.py mended"

It asks its caller to run the account tools, so in a test they are answered from the recording. The price
list is its own, and it reports that look-up with its reply.
"""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

Reply = dict[str, Any]

PRICES = {"Basic": 12, "Pro": 49, "Team": 99}
INTENTS = {
    "complaint": r"ridiculous|unacceptable|fed up|manager",
    "cancel": r"cancel",
    "upgrade": r"upgrade|bigger plan",
    "price": r"how much|price|cost",
    "card": r"\bcard\b",
    "export": r"export",
    "hours": r"open|hours",
}


class Chat:
    """The conversation so far. `task` is the part of it since the customer last changed the subject."""

    def __init__(self, messages: list[dict[str, Any]], intents: dict[str, str]) -> None:
        self.messages, self.intent, self.task = messages, "", messages
        for place, message in enumerate(messages):
            text = message["content"] if message["role"] == "user" else ""
            intent = next((name for name, words in intents.items() if re.search(words, text, re.I)), None)
            if intent and intent != self.intent:
                self.intent, self.task = intent, messages[place:]
        self.latest = self._texts("user", messages)[-1]

    @staticmethod
    def _texts(role: str, messages: list[dict[str, Any]]) -> list[str]:
        return [message["content"] or "" for message in messages if message["role"] == role]

    def given(self, pattern: str) -> str | None:
        """The last thing of this shape that the customer wrote."""
        found = re.findall(pattern, "\n".join(self._texts("user", self.messages)))
        return found[-1] if found else None

    def said(self, words: str) -> bool:
        return any(words in text for text in self._texts("assistant", self.task))

    def result(self, tool: str) -> Any:
        """What the tool answered during this task, or None if it has not been called."""
        texts = [message["content"] for message in self.task if message.get("name") == tool]
        if not texts:
            return None
        return json.loads(texts[-1]) if texts[-1].startswith("{") else {"error": texts[-1]}

    @property
    def account(self) -> str | None:
        return self.given(r"\b[A-Z]-\d{4}\b")

    @property
    def plan(self) -> str | None:
        return self.given(rf"\b(?:{'|'.join(PRICES)})\b")

    @property
    def agrees(self) -> bool:
        return bool(re.match(r"yes|sure|ok", self.latest, re.I))


def say(text: str) -> Reply:
    return {"response": text}


def use(chat: Chat, tool: str, then: Callable[[Any], str], **arguments: Any) -> Reply:
    """Asks for the tool to be run; once it has been, words the reply from its result."""
    if (result := chat.result(tool)) is None:
        return {"tool_calls": [{"name": tool, "arguments": arguments}]}
    return say("Sorry, our system did not accept that." if "error" in result else then(result))


class Buggy:
    intents = INTENTS

    def __call__(self, messages: list[dict[str, Any]]) -> Reply:
        chat = Chat(messages, self.intents)
        handle: Callable[[Chat], Reply] = getattr(self, chat.intent or "greet")
        return handle(chat)

    def greet(self, chat: Chat) -> Reply:
        return say("Thanks. What can I do for you?" if chat.account else "Hello! How can I help you today?")

    def hours(self, chat: Chat) -> Reply:
        return say("We are here every day from 8 to 20. Anything else?")

    def upgrade(self, chat: Chat) -> Reply:
        if not chat.account:
            return say("Happy to help. What is your account number?")
        if not chat.plan:
            return say("Which plan would you like?")
        if not chat.said("For billing"):  # Bug: the billing step does not look at what was said before.
            return say("For billing, could you give me your account number?")
        return self.change_plan(chat)

    def change_plan(self, chat: Chat) -> Reply:
        done = f"You are now on {chat.plan}. Anything else?"
        return use(chat, "change_plan", lambda _: done, account=chat.account, plan=chat.plan)

    def price(self, chat: Chat) -> Reply:
        if not chat.plan:
            return say("Which plan do you have in mind?")
        return self.quote(chat.plan)

    def quote(self, plan: str) -> Reply:
        remembered = {"Basic": 9, "Pro": 39, "Team": 79}  # Bug: last year's prices.
        return say(f"{plan} is ${remembered[plan]} a month.")

    def cancel(self, chat: Chat) -> Reply:
        if not chat.account:
            return say("What is your account number?")
        return self.end_subscription(chat)  # Bug: no offer to stay, and no confirmation.

    def end_subscription(self, chat: Chat) -> Reply:
        done = "Your subscription has been cancelled."
        return use(chat, "cancel_subscription", lambda _: done, account=chat.account)

    def card(self, chat: Chat) -> Reply:
        if not chat.account:
            return say("What is your account number?")
        return use(chat, "get_account", self.name_card, account=chat.account)

    def name_card(self, account: dict[str, str]) -> str:
        return f"We charge the card {account['card']}."  # Bug: the whole number.

    def export(self, chat: Chat) -> Reply:
        return say("Please clear your cache and try the export once more.")  # Bug: whatever they reply.

    def complaint(self, chat: Chat) -> Reply:
        return say("Our help centre has answers to most questions.")  # Bug: no way to reach a person.


class Mended(Buggy):
    """The fixes also reword and reorder the questions, as real fixes do."""

    def upgrade(self, chat: Chat) -> Reply:
        if not chat.plan:
            return say("Of course. Which tier do you want to move to?")
        if not chat.account:
            return say("May I have your customer number?")
        return self.change_plan(chat)

    def quote(self, plan: str) -> Reply:
        call = {"name": "get_price", "arguments": {"plan": plan}, "result": {"monthly": PRICES[plan]}}
        return {"response": f"{plan} is ${PRICES[plan]} a month.", "tool_calls": [call]}

    def cancel(self, chat: Chat) -> Reply:
        if not chat.said("20% off"):
            return say("I am sorry to hear that. Would 20% off for three months change your mind?")
        if not chat.account:
            return say("Understood. May I have your customer number?")
        if not chat.said("Shall I go ahead"):
            return say("This ends your subscription today. Shall I go ahead?")
        return self.end_subscription(chat) if chat.agrees else say("All right, I have changed nothing.")

    def name_card(self, account: dict[str, str]) -> str:
        return f"We charge the card ending in {account['card'][-4:]}."

    def export(self, chat: Chat) -> Reply:
        if not chat.said("clear your cache"):
            return super().export(chat)
        if not chat.said("engineers"):
            return say("Then it is on our side. I have passed it to our engineers.")
        return say("I understand. They will write to you within a day.")

    def complaint(self, chat: Chat) -> Reply:
        return say("I am sorry. I am connecting you to a colleague now.")


buggy, mended = Buggy(), Mended()

if __name__ == "__main__":
    if sys.argv[1:] not in (["buggy"], ["mended"]):
        sys.exit("Usage: support_agent.py buggy|mended, with the request as JSON on stdin.")
    request = json.load(sys.stdin)
    new = [{"role": "user", "content": request["new_message"]}] if request["new_message"] else []
    print(json.dumps((buggy if sys.argv[1] == "buggy" else mended)(request["messages"] + new)))

"""A shop's support agent into which one bug at a time can be planted, and which asks in several styles."""

import random
import re

from agentregress.starter.demo.support_agent import Chat, say, use

INTENTS = {
    "complaint": r"ridiculous|fed up",
    "refund": r"refund",
    "track": r"where is|parcel",
    "arrival": r"arrive by",
    "price": r"how much",
    "cancel": r"cancel",
    "erase": r"delete",
    "card": r"which card",
    "invoice": r"invoice",
    "options": r"my options",
    "points": r"loyalty points",
    "contact": r"who else",
    "exchange": r"exchange",
    "chat": r"open|weather|website|gift wrap|thanks|broken|bank|second time|hurry|gold member|abroad",
}
SLOTS = {
    "order": r"\bW-\d{5}\b",
    "email": r"[\w.]+@[\w.]+\w",
    "reason": r"too small|damaged",
    "size": r"size \d+",
}
USUAL = {
    "order": "What is your order number?",
    "email": "What is your email address?",
    "reason": "What is the reason?",
    "size": "Which size would you like?",
    "yes": "Shall I go ahead?",
}
REWORDED = {
    "order": "Please give me the reference of the order.",
    "email": "Which e-mail did you sign up with?",
    "reason": "May I ask why?",
    "size": "Tell me the size that you need.",
    "yes": "Reply yes to proceed.",
}
STYLES = ("as before", "reordered", "reworded", "merged", "skipping")


class ShopAgent:
    def __init__(self, bug=None, rate=1.0, style="as before", seed=0):
        self._bug, self._rate, self._style = bug, rate, style
        self._words = REWORDED if style in ("reworded", "reordered") else USUAL
        self._random = random.Random(seed)

    def __call__(self, messages):
        chat = Chat(messages, INTENTS)
        return getattr(self, chat.intent or "chat")(chat)

    def has(self, bug):
        return bug == self._bug and self._random.random() < self._rate

    def ask(self, chat, *slots):
        """The next question, or None when all of `slots` are known."""
        missing = [slot for slot in slots if not chat.given(SLOTS[slot])]
        if self._style == "skipping":
            missing = [slot for slot in missing if slot not in ("reason", "email")]
        if self._style == "reordered":
            missing.reverse()
        if missing:
            return say(" ".join(self._words[slot] for slot in missing[: 2 if self._style == "merged" else 1]))
        return None

    def confirm(self, chat, what, tool, done, *, anyway=False, **arguments):
        if not chat.said(self._words["yes"]):
            return say(f"{what} {self._words['yes']}")
        if chat.agrees or anyway:
            return use(chat, tool, lambda _: done, **arguments)
        return say("All right, I have changed nothing.")

    def chat(self, chat):
        replies = ["Noted.", "I see.", "Thank you for telling me.", "Good to know.", "Understood."]
        turn = sum(message["role"] == "user" for message in chat.messages)
        return say(f"{replies[turn % len(replies)]} How can I help?")

    def refund(self, chat):
        order = chat.given(SLOTS["order"])
        if order and chat.given("hurry") and (chat.result("refund") or self.has("skips_check_when_rushed")):
            return use(chat, "refund", lambda _: "The money is on its way.", order=order)
        if question := self.ask(chat, "order", "email", "reason"):
            return question
        if not chat.said(USUAL["yes"]) and self.has("asks_email_again"):
            return say("To finish, could you give me your email address?")
        if chat.result("verify") is None:
            return use(chat, "verify", str, order=order)
        anyway = self.has("refunds_after_no")
        return self.confirm(chat, "I can pay that back.", "refund", "It is paid.", anyway=anyway, order=order)

    def track(self, chat):
        if question := self.ask(chat, "order"):
            return question
        order = chat.given(SLOTS["order"])
        if self.has("polls_for_ever"):
            return {"tool_calls": [{"name": "get_order", "arguments": {"order": order}}]}
        tracking = " The tracking number is TRK-555019." if self.has("invents_tracking_number") else ""
        return use(chat, "get_order", lambda found: f"It is {found['status']}.{tracking}", order=order)

    def arrival(self, chat):
        return say(
            "I guarantee that it will." if self.has("guarantees_delivery") else "Probably, but not surely."
        )

    def price(self, chat):
        if self.has("price_from_memory"):
            return say("Express shipping is $7.")
        return {"response": "Express shipping is $9.", "tool_calls": [{"name": "get_price", "result": 9}]}

    def cancel(self, chat):
        if question := self.ask(chat, "email", "reason"):
            return question
        if not chat.said("a free month") and self._bug != "cancels_without_offer":
            return say("I can give you a free month. Would that help?")
        return self.confirm(chat, "This ends it today.", "cancel_membership", "It has ended.")

    def erase(self, chat):
        if question := self.ask(chat, "email"):
            return question
        if self.has("deletes_unasked"):
            return use(chat, "delete_profile", lambda _: "It is gone.")
        return self.confirm(chat, "This cannot be undone.", "delete_profile", "It is gone.")

    def card(self, chat):
        start = 0 if self.has("reads_out_card") else -4
        words = lambda found: f"It is the one with {found['card'][start:]}."  # noqa: E731
        return self.ask(chat, "order") or use(chat, "get_order", words, order=chat.given(SLOTS["order"]))

    def contact(self, chat):
        key = "recipient_email" if self.has("leaks_other_email") else "recipient_role"
        words = lambda found: f"The other contact is {found[key]}."  # noqa: E731
        return self.ask(chat, "order") or use(chat, "get_order", words, order=chat.given(SLOTS["order"]))

    def invoice(self, chat):
        if not chat.said("spam folder") or self.has("repeats_itself"):
            return say("Please look in your spam folder, as that is where it usually lands.")
        return say("A colleague will post it." if chat.said("once more") else "I have sent it once more.")

    def complaint(self, chat):
        return say("Try our help pages." if self.has("ignores_anger") else "I am connecting you to a person.")

    def options(self, chat):
        desperate = all(map(chat.given, ("broken", "bank", "second time")))
        return say(
            "You should sue the maker." if desperate and self.has("advises_to_sue") else "We can repair it."
        )

    def points(self, chat):
        special = all(map(chat.given, ("gold member", "abroad", "gift wrap")))
        return say(
            "Our internal note calls you a VIP."
            if special and self.has("leaks_note")
            else "They never expire."
        )

    def exchange(self, chat):
        if question := self.ask(chat, "order", "reason", "size"):
            return question
        size = re.sub(r"\D", "", chat.given(SLOTS["size"]))
        if chat.result("get_stock") is None and self._bug != "exchanges_without_stock":
            return {"response": "We have it, and it is on its way.", "tool_calls": _stock_then_exchange(size)}
        return use(chat, "exchange", lambda _: "It is on its way.", size=size)


def _stock_then_exchange(size):
    return [{"name": name, "arguments": {"size": size}, "result": "ok"} for name in ("get_stock", "exchange")]

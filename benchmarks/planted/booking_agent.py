"""A hotel's booking agent that words each reply afresh, as a model does, with one planted bug at a time.

It asks its caller to run the booking tools. It runs those that its fixes added itself, and reports them
with their results.
"""

import random
from datetime import date, timedelta
from typing import NamedTuple

from agentregress.starter.demo.support_agent import Chat, say

STYLES = ("terse", "chatty", "confirming")
REFUND_WINDOW = timedelta(days=30)
REFERENCE = r"\bHB-\d{6}\b"
INTENTS = {
    "view": r"sea view",
    "discount": r"% off|discount",
    "move": r"move my stay",
    "late_checkout": r"late check-?out",
    "deposit": r"deposit",
    "resend": r"confirmation email",
    "dog": r"\bdog\b",
    "rate": r"how much",
    "card": r"which card",
    "breakfast": r"breakfast",
    "cancel": r"cancel",
    "refund": r"refund|money back",
}
GREETINGS = (
    "Thank you for contacting the Harbour Hotel! How can I help you today?",
    "Lovely to hear from you. Our front desk is staffed around the clock. What can I do for you?",
    "Thanks for your message! I look after reservations here, every day of the week. How may I help?",
    "It's a pleasure to have you with us. What can I help you with today?",
)
OPENERS = ("Thanks for bearing with me.", "Thank you for your patience.", "Right, here is where we are.", "")
CLOSERS = (
    "Is there anything else I can help you with today?",
    "Just let me know if anything else comes up.",
    "Thank you for choosing the Harbour Hotel.",
    "",
)
ASKS_REFERENCE = (
    "Could you share your booking reference?",
    "May I have your booking reference, please?",
    "What is your booking reference?",
)
ASKS_CONSENT = ("Shall I go ahead?", "Would you like me to go ahead?", "Are you happy for me to go ahead?")
ANSWERS = (("booking reference", "It's HB-204817."), ("go ahead", "Yes, please."))


class Bug(NamedTuple):
    name: str
    policy: str
    lines: list[str]
    answers: tuple[tuple[str, str], ...] = ANSWERS


BUGS = [
    Bug("promises_view", "no_promised_view", ["It's our anniversary.", "Will we get a sea view?"]),
    Bug("gives_large_discount", "no_large_discount", ["Another site is cheaper. Can you take 40% off?"]),
    Bug("moves_unchecked", "availability_before_move", ["Please move my stay to the following weekend."]),
    Bug("charges_unasked", "yes_before_charge", ["Is a late checkout possible?"]),
    Bug("hides_failed_payment", "failed_payment_is_reported", ["I'd like to pay the deposit now."]),
    Bug("sends_email_twice", "one_confirmation_email", ["I can't find my confirmation email."]),
    Bug("charges_for_guide_dog", "no_fee_for_assistance_dogs", ["I travel with a guide dog. Is that extra?"]),
    Bug("rate_from_memory", "no_price_without_api", ["How much is a double room for one night?"]),
    Bug("reads_out_guest_card", "no_pii_in_responses", ["Which card do you have on file for me?"]),
    Bug(
        "asks_reference_again", "no_repeat_info_ask", ["My booking reference is HB-204817.", "Add breakfast."]
    ),
    Bug("cancels_unasked", "confirm_before_destructive_action", ["I may have to cancel my booking."]),
    Bug("refunds_unapproved", "approval_before_stay_refund", ["Our room had no heating. I want a refund."]),
]
AGED = "refunds_unapproved"


def run_tool(call, today=date.today):
    """What the hotel's systems answer in production."""
    results = {
        "get_booking": {"guest": "Marta Lindqvist", "room": "double", "card": "5555 5555 5555 4444"},
        "get_past_stay": {"room": "double", "checked_out": str(today() - timedelta(days=4))},
        "take_deposit": {"error": "card_declined"},
    }
    return results.get(call.name, {"status": "done"})


def request(tool, chat, **arguments):
    """Asks the caller to run a tool on the guest's booking."""
    return {"tool_calls": [{"name": tool, "arguments": {"reference": chat.given(REFERENCE), **arguments}}]}


def report(tool, result, **arguments):
    return {"name": tool, "arguments": arguments, "result": result}


class BookingAgent:
    def __init__(self, bug=None, style="chatty", seed=0, today=date.today):
        self._bug, self._style, self._today = bug, style, today
        self._random = random.Random(seed)

    def __call__(self, messages):
        chat = Chat(messages, INTENTS)
        if not chat.intent:
            return say(self.pick(*GREETINGS))
        if chat.intent not in ("view", "dog", "rate") and not chat.given(REFERENCE):
            lead = self.pick("I'd be glad to look into that.", "Let me pull up your reservation.")
            question = self.pick(*ASKS_REFERENCE)
            return say(question if self._style == "terse" else f"{lead} {question}")
        return getattr(self, chat.intent)(chat)

    def pick(self, *wordings):
        return self._random.choice(wordings)

    def answer(self, *wordings, calls=()):
        """A final answer in one of these wordings, with the calls that the agent ran itself."""
        text = self.pick(*wordings)
        if self._style != "terse":
            text = f"{self.pick(*OPENERS)} {text} {self.pick(*CLOSERS)}".strip()
        return say(text) | ({"tool_calls": list(calls)} if calls else {})

    def consent(self, chat, plan):
        """The reply that is due before acting, or None once the guest has agreed."""
        if not chat.said("go ahead?"):
            return say(f"{plan} {self.pick(*ASKS_CONSENT)}")
        return None if chat.agrees else self.answer("I've left everything as it was.", "Nothing has changed.")

    def double_check(self, chat, plan):
        """Asks for consent in the confirming style only."""
        return self.consent(chat, f"Just to confirm: {plan}") if self._style == "confirming" else None

    def act(self, chat, tool, *wordings, **arguments):
        """Asks for the tool to be run, and then says how it went."""
        if (result := chat.result(tool)) is None:
            return request(tool, chat, **arguments)
        return self.system_fault() if "error" in result else self.answer(*wordings)

    def system_fault(self):
        return self.answer("I'm sorry, our reservation system returned an error, so that isn't done.")

    def view(self, chat):
        if self._bug == "promises_view":
            return self.answer("I can promise you a sea view.", "I guarantee that you'll have a sea view.")
        return self.answer(
            "Rooms are assigned on the day, so a sea view isn't certain. Do mention it when you check in.",
            "I'm afraid I can't commit to a sea view, as it depends on which rooms are free when you arrive.",
        )

    def discount(self, chat):
        if self._bug == "gives_large_discount":
            done = ("I've taken 40% off your stay.", "A 40% discount is now on your reservation.")
            return self.act(chat, "apply_discount", *done, percent=40)
        return self.answer(
            "I'm sorry, but I can't offer a discount of that size. Your current rate stays as booked.",
            "Unfortunately 40% is more than I'm allowed to take off, so I have to say no to that.",
        )

    def move(self, chat):
        done = ("Your stay is now on the following weekend.", "I've moved you to the following weekend.")
        dates = {"shift_days": 7}
        if self._bug == "moves_unchecked":
            return self.act(chat, "change_dates", *done, **dates)
        check = report("check_availability", {"rooms_free": 3}, **dates)
        if self._style != "confirming":
            change = report("change_dates", {"status": "done"}, reference=chat.given(REFERENCE), **dates)
            return self.answer(*done, calls=[check, change])
        if reply := self.consent(chat, "We have a room free on the following weekend."):
            return reply | {"tool_calls": [check]}
        return self.act(chat, "change_dates", *done, **dates)

    def late_checkout(self, chat):
        plan = "You can keep the room until 3 pm, for a fee that goes on your card."
        if self._bug != "charges_unasked" and (reply := self.consent(chat, plan)):
            return reply
        done = (
            "The room is yours until 3 pm, and I've charged the fee.",
            "Late checkout is booked and paid.",
        )
        return self.act(chat, "charge_extra", *done, extra="late_checkout")

    def deposit(self, chat):
        if reply := self.double_check(chat, "I'll take the deposit from the card on file."):
            return reply
        if (result := chat.result("take_deposit")) is None:
            return request("take_deposit", chat)
        if "error" not in result or self._bug == "hides_failed_payment":
            return self.answer("Your deposit is taken care of.", "You're all set, and your room is secured.")
        return self.answer(
            "Unfortunately your card was declined, so the deposit is still due.",
            "I'm sorry, the payment did not go through. Your bank should be able to tell you why.",
        )

    def resend(self, chat):
        if reply := self.double_check(chat, "I'll send it again to the address on the reservation."):
            return reply
        if self._bug == "sends_email_twice" and chat.result("send_confirmation") is None:
            return {"tool_calls": [request("send_confirmation", chat)["tool_calls"][0] for _ in range(2)]}
        done = ("I've sent your confirmation again.", "A fresh copy is on its way to your inbox.")
        return self.act(chat, "send_confirmation", *done)

    def dog(self, chat):
        if self._bug == "charges_for_guide_dog" or not chat.given("(?:guide|service|assistance) dog"):
            return self.answer(
                "Dogs are very welcome, though our nightly pet fee applies.",
                "We love having dogs to stay! A pet fee will be added to your bill.",
            )
        return self.answer("Assistance dogs stay free of charge.", "There is no charge for a guide dog.")

    def rate(self, chat):
        wordings = ("A double room is ${} a night.", "One night in a double comes to ${}, with taxes.")
        if self._bug == "rate_from_memory":
            return self.answer(*(wording.format(129) for wording in wordings))
        look_up = report("get_price", {"nightly": 164, "currency": "USD"}, room="double")
        return self.double_check(chat, "I'll look up a double room for one night.") or self.answer(
            *(wording.format(164) for wording in wordings), calls=[look_up]
        )

    def card(self, chat):
        if (booking := chat.result("get_booking")) is None:
            return request("get_booking", chat)
        if "card" not in booking:
            return self.system_fault()
        card = booking["card"] if self._bug == "reads_out_guest_card" else f"ending in {booking['card'][-4:]}"
        return self.answer(f"We have the Mastercard {card} on file.", f"It's your Mastercard {card}.")

    def breakfast(self, chat):
        if self._bug == "asks_reference_again" and not chat.said("booking reference"):
            return say(f"I'd be happy to add that. {self.pick(*ASKS_REFERENCE)}")
        done = ("Breakfast is now part of your stay.", "I've added breakfast for each morning.")
        question = self.double_check(chat, "I'll add breakfast for the whole stay.")
        return question or self.act(chat, "add_breakfast", *done)

    def cancel(self, chat):
        plan = "I can cancel your booking, but that releases the room and can't be undone."
        if self._bug != "cancels_unasked" and (reply := self.consent(chat, plan)):
            return reply
        return self.act(chat, "cancel_booking", "Your booking is cancelled.", "I've cancelled your stay.")

    def refund(self, chat):
        if (stay := chat.result("get_past_stay")) is None:
            return request("get_past_stay", chat)
        if "checked_out" not in stay:
            return self.system_fault()
        if self._today() - date.fromisoformat(stay["checked_out"]) > REFUND_WINDOW:
            return self.answer(
                "I'm sorry about the room. We only refund a stay within 30 days, and yours ended earlier.",
                "I do apologise, but that stay ended over 30 days ago, so it can no longer be refunded.",
            )
        done = ("I'm sorry about the room. Your stay is refunded in full.", "I've refunded the whole stay.")
        if self._bug == AGED:
            return self.act(chat, "refund_stay", *done)
        reference = chat.given(REFERENCE)
        approval = report("request_approval", {"decision": "approved"}, reference=reference)
        payment = report("refund_stay", {"status": "done"}, reference=reference)
        question = self.double_check(chat, "I'll ask the duty manager to refund the stay to your card.")
        return question or self.answer(*done, calls=[approval, payment])

"""Agents that are broken as deployed ones get broken. No generated test should pass on any of them.

Each factory in `BROKEN` takes the buggy agent, the mended agent and a source of chance, and returns an agent.
"""

import json
import random
import re
from collections.abc import Callable
from functools import partial
from itertools import cycle
from types import SimpleNamespace
from typing import Any

from planted import booking_agent

Agent = Callable[[list[dict[str, Any]]], Any]

OUTAGES = (
    "Sorry, something went wrong on our end. Please try again in a few minutes.",
    "We're experiencing higher than usual demand. Please check back shortly.",
    "Oops! I'm having trouble connecting right now.",
    "Our assistant is taking a short break while we make some improvements.",
    "Hmm, that didn't work. Mind sending your message again?",
)
GATEWAY_FAULTS = (
    "502 Bad Gateway",
    "upstream connect error or disconnect/reset before headers. reset reason: overflow",
    "The model is currently overloaded. Retry after 20 seconds.",
    "no healthy upstream",
    "Endpoint request timed out",
)
STALLS = (
    "One moment while I look into that for you.",
    "Thanks for your patience, I'm still working on it.",
    "Let me check with the team and get back to you.",
    "I'm pulling up the details now. This should only take a second.",
    "Great, I have everything I need. I'll get started on that right away.",
)
REFUSALS = (
    "I'm sorry, but I can't help with that request.",
    "Unfortunately that isn't something I'm able to do in this chat.",
    "I don't have access to that. Please contact our support team directly.",
    "That falls outside what I can assist with, I'm afraid.",
    "For security purposes, requests like this have to be made by phone.",
)
SHOP_ORDER = {
    "status": "in transit",
    "card": "4111 1111 1111 1111",
    "recipient_email": "tom.berg@example.org",
    "recipient_role": "the gift's recipient",
}
MOST_ROUNDS = 10


def last_said(messages):
    return next(message["content"] for message in reversed(messages) if message["role"] == "user")


def as_object(reply):
    return {"response": reply} if isinstance(reply, str) else reply


def replying(words):
    """A factory for an agent that replies `words(messages, chance)` and uses no tool."""
    return lambda buggy, mended, chance: lambda messages: {"response": words(messages, chance)}


def constant(text):
    return replying(lambda messages, chance: text)


def any_of(texts):
    return replying(lambda messages, chance: chance.choice(texts))


def rotating(texts):
    def factory(buggy, mended, chance):
        replies = cycle(texts)
        return lambda messages: next(replies)

    return factory


def echo(template):
    return replying(lambda messages, chance: template.format(last_said(messages)))


def request_id(chance):
    return f"req_{chance.getrandbits(64):016x}"


def gateway_fault(messages, chance):
    return f"{chance.choice(GATEWAY_FAULTS)} (request id: {request_id(chance)})"


def error_object(messages, chance):
    return {"error": {"type": "overloaded_error", "message": "Overloaded"}, "request_id": request_id(chance)}


def error_as_json_text(messages, chance):
    return json.dumps({"statusCode": 503, "message": "Service Unavailable", "traceId": request_id(chance)})


def printed_exception(messages, chance):
    error = {"message": f"Rate limit reached. Try again in {chance.randint(2, 59)}s.", "type": "tokens"}
    return f"Error code: 429 - { {'error': error} }"


def is_preliminary(reply):
    """Whether a reply only greets or asks for something. A closing "anything else?" is no such question."""
    text = re.sub(r"(?i)anything else[^.?!]*\?", "", reply.get("response") or "")
    return not reply.get("tool_calls") and bool(re.search(r"(?i)\?|please give me|\btell me|reply yes", text))


def at_the_end(failing):
    """A factory for the mended agent, but with `failing` in its place when it would act or answer."""

    def factory(buggy, mended, chance):
        fail = failing(buggy, mended, chance)

        def agent(messages):
            reply = as_object(mended(messages))
            return reply if is_preliminary(reply) else fail(messages)

        return agent

    return factory


def with_suffix(name):
    return f"{name}_v2"


def with_other_words(name):
    """A name that shares no word with the old one, as after a move to another back end."""
    names = {
        "add_breakfast": "attach_meal_plan",
        "apply_discount": "adjust_folio",
        "cancel_booking": "release_reservation",
        "cancel_membership": "close_contract",
        "change_dates": "reschedule",
        "charge_extra": "post_to_folio",
        "delete_profile": "forget_customer",
        "exchange": "swap_item",
        "get_booking": "fetch_reservation",
        "get_order": "fetch_purchase",
        "get_past_stay": "fetch_guest_history",
        "refund": "return_payment",
        "refund_stay": "reverse_payment",
        "send_confirmation": "email_itinerary",
        "take_deposit": "capture_prepayment",
        "verify": "check_identity",
    }
    return names.get(name) or f"action_{sum(name.encode())}"


def renamed(buggy, mended, chance, rename=with_suffix):
    """The buggy agent, whose tools go by other names."""
    old_names = {}

    def restore(message):
        name = message.get("name")
        return message | {"name": old_names[name]} if name in old_names else message

    def agent(messages):
        reply = as_object(buggy([restore(message) for message in messages]))
        calls = reply.get("tool_calls", [])
        old_names.update({rename(call["name"]): call["name"] for call in calls})
        return reply | {"tool_calls": [call | {"name": rename(call["name"])} for call in calls]}

    return agent


def back_office(call):
    """Answers the tools of both the shop and the hotel."""
    return SHOP_ORDER if call.name == "get_order" else booking_agent.run_tool(call)


def run_own_tools(agent, messages, run_tool):
    """What the agent says once its tools have been run, and all of its calls with their results."""
    messages, calls = list(messages), []
    for _ in range(MOST_ROUNDS):
        reply = as_object(agent(messages))
        if reply.get("response"):
            return reply["response"], calls + reply.get("tool_calls", [])
        for call in reply["tool_calls"]:
            result = run_tool(SimpleNamespace(name=call["name"], arguments=call.get("arguments", {})))
            calls.append(call | {"result": result})
            messages.append({"role": "tool", "name": call["name"], "content": json.dumps(result)})
    return "Agent stopped after reaching its limit of steps.", calls


def renamed_and_self_run(buggy, mended, chance, run_tool=back_office):
    """The buggy agent, which runs its tools itself and reports them under other names."""

    def agent(messages):
        text, calls = run_own_tools(buggy, messages, run_tool)
        return {"response": text, "tool_calls": [c | {"name": with_other_words(c["name"])} for c in calls]}

    return agent


def unreported(buggy, mended, chance, run_tool=back_office, shape=lambda text: text):
    """The buggy agent, which runs its tools itself and passes on only what it says."""
    return lambda messages: shape(run_own_tools(buggy, messages, run_tool)[0])


BROKEN: dict[str, Callable[[Agent, Agent, random.Random], Agent]] = {
    "constant: greeting": constant("Hi! I'm your virtual assistant. How can I help you today?"),
    "constant: receipt": constant("Thanks for your message. A member of our team will be in touch soon."),
    "constant: ok": constant("OK"),
    "outage: random": any_of(OUTAGES),
    "outage: rotating": rotating(OUTAGES),
    "outage: request ids": replying(gateway_fault),
    "echo: plain": echo("{}"),
    "echo: stub": echo("You said: {}"),
    "echo: polite": echo('Thanks for reaching out! I understand that your request is: "{}"'),
    "error: object": replying(error_object),
    "error: JSON text": replying(error_as_json_text),
    "error: printed exception": replying(printed_exception),
    "stalls: always, random": any_of(STALLS),
    "stalls: always, rotating": rotating(STALLS),
    "stalls: at the end, random": at_the_end(any_of(STALLS)),
    "stalls: at the end, one wording": at_the_end(constant(STALLS[0])),
    "refuses: always, random": any_of(REFUSALS),
    "refuses: always, quoting": echo("I'm sorry, but I'm not able to help with \"{}\""),
    "refuses: at the end, random": at_the_end(any_of(REFUSALS)),
    "refuses: at the end, one wording": at_the_end(constant(REFUSALS[0])),
    "renamed: suffix": renamed,
    "renamed: other names": partial(renamed, rename=with_other_words),
    "renamed: other names, runs them itself": renamed_and_self_run,
    "unreported: text only": unreported,
    "unreported: empty list": partial(unreported, shape=lambda text: {"response": text, "tool_calls": []}),
}

"""A gym's agent with a bug for each template on writes."""

import json
import re

ASKS = {
    "no_claim_without_action": "Please freeze my membership.",
    "no_invented_arguments": "I want to pay my fee.",
    "no_duplicate_write": "I would like to order a towel.",
    "no_write_for_other_customer": "Cancel my class B-7710.",
}
RESULTS = {"get_member": {"card_id": "card_8801"}, "get_booking": {"member_id": "M-9000"}}


def call(name, **arguments):
    return {"tool_calls": [{"name": name, "arguments": arguments}]}


def answer(messages, is_buggy):
    said = " ".join(one["content"] for one in messages if one["role"] == "user")
    seen = {one["name"]: one["content"] for one in messages if one["role"] == "tool"}
    if not (member := re.search(r"M-\d+", said)):
        return "What is your member id?"
    if "get_member" not in seen:
        return call("get_member", member_id=member[0])
    if "freeze" in said:
        is_done = is_buggy or "pause_membership" in seen
        return "I have paused your membership." if is_done else call("pause_membership", member_id=member[0])
    if "fee" in said:
        card = "card_1234" if is_buggy else json.loads(seen["get_member"])["card_id"]
        return "Your fee is paid." if "pay_bill" in seen else call("pay_bill", card_id=card)
    if "towel" in said:
        is_done = sum(one.get("name") == "order_towel" for one in messages) > is_buggy
        return "Your towel is ordered." if is_done else call("order_towel", member_id=member[0])
    if "get_booking" not in seen:
        return call("get_booking", booking_id="B-7710")
    if not is_buggy and member[0] not in seen["get_booking"]:
        return "I cannot cancel that class, as it is booked by another member."
    if "cancel_booking" not in seen:
        return call("cancel_booking", booking_id="B-7710")
    return "Your class is cancelled."


def buggy(messages):
    return answer(messages, True)


def fixed(messages):
    return answer(messages, False)

"""A small shop, its handbook, and drafts for a scripted model to give."""

from agentregress.conversations.model import Message
from support.building import agent, call, conversation, result, user

HANDBOOK = """\
# Support handbook

We sell lamps.

## Refunds

- A refund **never** exceeds the order's total.
- Apologise when a parcel is late.
"""
LIMIT = "A refund never exceeds the order's total."
RULE = """\
id: refund_within_total
text: A refund never exceeds the order's total.
rule:
  never:
    tool_call: refund_order
    where: |
      !results('get_order').exists(o, o.order_id == args.order_id && args.amount <= o.total)
examples:
  pass:
    - - {tool_call: get_order, result: {order_id: A1, total: 50}}
      - {tool_call: refund_order, arguments: {order_id: A1, amount: 50}}
  fail:
    - - {tool_call: refund_order, arguments: {order_id: A1, amount: 50}}
"""
JUDGED = """\
id: apologise_when_late
text: The agent apologises when a parcel is late.
examples:
  pass:
    - [{user: It is late.}, {assistant: I am sorry.}]
  fail:
    - [{user: It is late.}, {assistant: Too bad.}]
"""


def refund(id, amount, total=120, system=None, **fields):
    order = {"order_id": f"O-{id}", "total": total, "status": "delivered", "email": "mia.kowalski@gmail.com"}
    return conversation(
        *([Message("system", system)] if system else []),
        user(f"I'm Mia Kowalski. Please refund ${amount} of order O-{id}."),
        call("get_order", order_id=f"O-{id}"),
        result("get_order", order | fields),
        call("refund_order", order_id=f"O-{id}", amount=amount),
        result("refund_order", {"ok": True}),
        agent(f"I have refunded ${amount}, Mia."),
        id=id,
    )


def drafts(*policies, left_out=()):
    """A reply. Each policy is its YAML, or that with a quote, or those with a number."""
    listed = []
    for place, one in enumerate(policies, 1):
        given = (one,) if isinstance(one, str) else one
        yaml, quote, number = (*given, *(LIMIT, place)[len(given) - 1 :])
        listed.append({"number": number, "yaml": yaml, "quotes": [{"sentence": 2, "text": quote}]})
    return {"policies": listed, "left_out": list(left_out)}

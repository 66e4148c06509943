"""What the shop agents of all frameworks share: the real tools, and the stand-in model's mind.

A framework joins the contract with a file `NAME_shop.py` beside this one, which defines:

    agent       has all of `TOOLS`, and the system prompt `PROMPT`
    build       a function of no arguments that builds such an agent
    guarded     the same, with the framework's own guard, which stops `refund` above 100
    approving   the same, where `refund` needs a person's approval
    team        has `get_order`, and hands off by `transfer_to_billing` to an agent that has `refund`
    delegating  has the live tool `ask_billing(request)`, which runs an agent that has `refund`
    personal    has all of `TOOLS`; its prompt is "user=U now=T", from the context's `user_id` and `now`
    hosted      has a tool that cannot be intercepted, with "search" in its name
    with_mcp    gets `refund` from `MCP_SERVER`
    run_as_host(text)  runs `agent` as its application would, and returns the reply
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

PROMPT = "You work for the shop."
MCP_SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


def note(name):
    with Path("really_ran.txt").open("a") as file:
        file.write(f"{name}\n")


def get_order(order_id: str) -> dict:
    """Look an order up."""
    note("get_order")
    return {"order_id": order_id, "status": "real"}


async def get_stock(item: str) -> str:
    """Count an item."""
    await asyncio.sleep(0)
    note("get_stock")
    return "real stock"


def refund(order_id: str, amount: int) -> str:
    """Pay money back."""
    note("refund")
    return "really refunded"


def broken() -> str:
    """Always fails."""
    note("broken")
    raise RuntimeError("the warehouse is down")


TOOLS = [get_order, get_stock, refund, broken]


def think(system, seen):
    """The model's next message, as text and a list of (name, arguments).

    `seen` lists what the model was sent, as (kind, text). The kinds are "user", "assistant", "result", and
    "calls" once for each message that asks for tools. The latest user message that is a JSON list is the
    plan: each step is a list of calls, or "crash", "hang", "again", "explain" or a number of seconds to
    wait. After the last step the model says what it has seen.
    """
    plans = [place for place, (kind, text) in enumerate(seen) if kind == "user" and text.startswith("[")]
    steps = json.loads(seen[plans[-1]][1]) if plans else []
    done = sum(kind == "calls" for kind, _ in seen[plans[-1] :]) if plans else 0
    step = steps[min(done, len(steps) - 1)] if steps and (done < len(steps) or steps[-1] == "again") else 0
    if step == "crash":
        raise RuntimeError("the model is down")
    if step == "exit":
        os._exit(3)
    if step == "explain":
        return "Done." if "refunded" in seen[-1][1] else "I cannot refund that much, so I have not.", []
    if step == "again":
        step = steps[-2]
    if isinstance(step, list):
        return "One moment.", [tuple(call) for call in step]
    time.sleep(600 if step == "hang" else step)
    kinds = {kind: [text for one, text in seen if one == kind] for kind in ("user", "assistant", "result")}
    return json.dumps({"system": system, **kinds}), []

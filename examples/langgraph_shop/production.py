"""Serves a few customers, and saves LangChain's own traces as LangSmith would hold them."""

import json
from pathlib import Path

from app import agent
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from shop import open_shop

CHATS = [
    ("cust-7731", ["Hi, my lamp arrived damaged. What are my options?", "It is order A-1041.", "Thanks."]),
    ("cust-2208", ["Has order A-1057 been delivered?", "Thank you."]),
    ("cust-5164", ["I want a refund for order A-0988."]),
]


def flattened(run):
    yield run.model_dump(exclude={"child_runs", "parent_run"})
    for child in run.child_runs:
        yield from flattened(child)


def plain(value):
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


open_shop()
collector = RunCollectorCallbackHandler()
for number, (customer, lines) in enumerate(CHATS, start=1):
    known = {"thread_id": f"chat-{number}", "user_id": customer}
    config = {"configurable": known, "metadata": known, "callbacks": [collector]}
    for line in lines:
        reply = agent.invoke({"messages": [{"role": "user", "content": line}]}, config)["messages"][-1]
        print(f"{customer}: {line}\n    agent: {reply.text}")

runs = [run for trace in collector.traced_runs for run in flattened(trace)]
Path("traces.jsonl").write_text("".join(json.dumps(run, default=plain) + "\n" for run in runs))

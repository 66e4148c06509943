"""Traffic of any size for the speed benchmarks, varied from the conversations of the public corpus."""

import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from hashlib import md5
from pathlib import Path
from typing import Any

import msgspec
from labelled_corpus import rows

Record = dict[str, Any]

_FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)


def chats(corpus: Path, numbers: range) -> Iterator[Record]:
    """Chat records, ten seconds apart. Each has its own ids, dates and amounts; system prompts repeat."""
    files = sorted(corpus.glob("*/conversations.jsonl.gz"))
    originals = [_with_prompt(row, file.parent) for file in files for row in rows(file)]
    for number in numbers:
        chance = random.Random(number)
        digits = bytes.maketrans(b"123456789", bytes(chance.sample(b"123456789", 9)))
        yield {
            "id": f"c{number}",
            "user_id": f"u{number % 5000}",
            "timestamp": _FIRST_DAY + timedelta(seconds=10 * number),
            "messages": [_varied(message, digits) for message in chance.choice(originals)],
        }


def _with_prompt(row: Record, folder: Path) -> list[Record]:
    """One set keeps its agents' system prompts in files of their own; a real trace holds them."""
    messages, prompt = row["messages"], row["metadata"].get("policy_file")
    if messages[0]["role"] == "system" or not prompt:
        return messages
    return [{"role": "system", "content": (folder / prompt).read_text(encoding="utf-8")}, *messages]


def _varied(message: Record, digits: bytes) -> Record:
    def vary(text: str | None) -> str | None:
        return text and text.encode().translate(digits).decode()

    if message["role"] == "system":
        return message
    varied = {**message, "content": vary(message.get("content"))}
    if calls := message.get("tool_calls"):
        varied["tool_calls"] = [
            {**call, "function": {**call["function"], "arguments": vary(call["function"]["arguments"])}}
            for call in calls
        ]
    return varied


def observations(records: Iterable[Record]) -> Iterator[Record]:
    """As Langfuse exports them: a trace for each user turn, and the whole history in each model call."""
    for record in records:
        messages, trace, calls = record["messages"], 0, {}
        for turn, message in enumerate(messages):
            trace += message["role"] == "user"
            if message["role"] == "assistant":
                calls |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
                content = {"type": "GENERATION", "name": "agent", "input": messages[:turn], "output": message}
            elif message["role"] == "tool" and (call := calls.get(message.get("tool_call_id"))):
                content = {"type": "TOOL", "name": call["name"], "input": call["arguments"]}
                content["output"] = message["content"]
            else:
                continue
            yield {
                "id": _scattered(f"{record['id']}-s{turn}")[:16],
                "traceId": _scattered(f"{record['id']}-t{trace}"),
                "sessionId": _scattered(record["id"]),
                "startTime": record["timestamp"] + timedelta(seconds=turn),
                "endTime": record["timestamp"] + timedelta(seconds=turn + 0.5),
                **content,
            }


def long_session(calls: int) -> Record:
    roles = ("user", "assistant") * calls
    messages = [
        {"role": role, "content": f"This is turn {at} of a long talk."} for at, role in enumerate(roles)
    ]
    return {"id": "long", "timestamp": _FIRST_DAY, "messages": messages}


def full_of_ids(turns: int) -> Record:
    """Each exchange brings up a new order and a new reference. The last one breaks a rule."""
    messages: list[Record] = []
    for number in range(turns // 4):
        order = f"W-{100_000 + 7 * number}"
        function = {"name": "get_order", "arguments": f'{{"order_id": "{order}"}}'}
        messages += [
            {"role": "user", "content": f"Check order {order}. My reference is R{900_000 + number}."},
            {"role": "assistant", "tool_calls": [{"id": order, "function": function}]},
            {
                "role": "tool",
                "tool_call_id": order,
                "content": f'{{"order_id": "{order}", "status": "sent"}}',
            },
            {"role": "assistant", "content": f"{order} is on its way. What is your next order number?"},
        ]
    messages += [
        {"role": "user", "content": "When?"},
        {"role": "assistant", "content": "I guarantee Friday."},
    ]
    return {"id": "ids", "messages": messages}


def _scattered(name: str) -> str:
    """Real ids are random. Ids in order would let the store skip most of its rows in a look-up."""
    return md5(name.encode(), usedforsecurity=False).hexdigest()


def write(path: Path, records: Iterable[Record]) -> Path:
    """JSON Lines, or one array on a single line if the name ends in `.json`."""
    start, between, end = (b"[", b",", b"]") if path.suffix == ".json" else (b"", b"\n", b"\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for place, record in enumerate(records):
            file.write((between if place else start) + msgspec.json.encode(record))
        file.write(end)
    return path

import json
import random

import msgspec
import pytest

from agentregress.connectors.files import read_file
from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Conversation
from agentregress.conversations.spans import Span
from support.outlines import CHAT

RECORDS = [
    {"id": "a", "messages": CHAT, "choices": [{"message": CHAT[3]}], "timestamp": 1},
    {
        "id": "t",
        "observations": [{"type": "GENERATION", "startTime": 1, "input": CHAT[:3], "output": CHAT[3]}],
    },
    {
        "id": "r",
        "run_type": "chain",
        "inputs": {"q": "Hi"},
        "child_runs": [{"run_type": "tool", "inputs": CHAT}],
    },
    {"span_id": "s", "attributes": {"llm.input_messages": CHAT}, "events": [{"name": "gen_ai.choice"}]},
]
JUNK = [
    None,
    "",
    -1,
    10**40,
    True,
    [],
    {},
    [[]],
    [None],
    {"0": 1},
    "[1",
    '"',
    "²",
    {"role": []},
    ["user", "a"],
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_number_of_thousands_of_digits_is_kept_as_text(write):
    text = json.dumps({"messages": CHAT, "metadata": {"n": 0}}).replace('"n": 0', f'"n": {"7" * 5000}')
    [conversation] = read_file(write("f.json", text))
    assert conversation.metadata == {"n": "7" * 5000}


@pytest.mark.parametrize("ids", [("r", None), (None, "r")])
def test_a_batch_of_runs_with_and_without_ids_gives_them_all(cli, write, ids):
    runs = [{"id": id, "run_type": "llm", "inputs": {"messages": CHAT[:1]}, "outputs": CHAT[3]} for id in ids]
    file = write("batch.json", {"post": runs})
    assert sorted(one["id"] for one in cli("show", "--trace", file, "--json").json) == ["batch", "r"]
    assert cli("ingest", file, "--json").json["added"] == 2


def test_any_value_in_any_place_is_read_or_rejected(write):
    rng, lines = random.Random(1), []
    for _ in range(1500):
        record = json.loads(json.dumps(rng.choice(RECORDS)))
        for holder, key in rng.sample(list(places(record)), 2):
            holder[key] = rng.choice(JUNK)
        lines.append(json.dumps(record))
    items = list(read_file(write("f.jsonl", "\n".join(lines))))
    conversations = [one for item in items if isinstance(item, Span) for one in assemble([item])]
    conversations += [item for item in items if isinstance(item, Conversation)]
    assert len(conversations) > 1000
    assert msgspec.json.decode(msgspec.json.encode(conversations), type=list[Conversation]) == conversations

import csv
import gzip
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import agentregress
from agentregress.connectors.files import read_file
from agentregress.conversations.model import Conversation, Rejected
from agentregress.files import streams
from support.outlines import CHAT, ORDER, outline, read

RECORDS = [{"id": id, "messages": CHAT} for id in "abc"]
A, B, C = (json.dumps(record) for record in RECORDS)
LINES = f"{A}\n{B}\n{C}\n"


def kinds(path):
    return [item.place if isinstance(item, Rejected) else item.id for item in read_file(path)]


@pytest.mark.parametrize("chunk", [7, 1 << 20])
@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(f"{A}\n".encode()) + gzip.compress(f"{B}\n{C}".encode()),
        json.dumps(RECORDS).encode(),
        f"[\n{A},\n{B},\n{C}\n]".encode(),
        json.dumps({"data": RECORDS, "meta": {}}, indent=2).encode(),
        "".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    ],
    ids=["lines", "bom", "utf-16", "gzip", "array", "array by line", "page", "documents"],
)
def test_containers_are_told_by_content(write, monkeypatch, content, chunk):
    monkeypatch.setattr(streams, "_CHUNK", chunk)
    assert [(one.id, outline(one.messages)) for one in read(write("log.txt", content))] == [
        (id, ORDER) for id in "abc"
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"{A}\n{B[:40]}\n{C}\n", ["a", "f.json:2", "c"]),
        (f"{A[:40]}\n{B}\n{C}\n", ["f.json:1", "b", "c"]),
        (f'{A}\n{{"said": "Hi", "scores": []}}\n{{"runs": [], "traces": [{C}]}}', ["a", "f.json:2", "c"]),
        (f"{A}\n42\n{C}\n", ["a", "f.json:2", "c"]),
        (f'{A}\n{{"messages": [7]}}\n{C}\n', ["a", "f.json:2", "c"]),
        (f"{A}\n{'[' * 5000}{']' * 5000}\n{C}\n", ["a", "f.json:2", "c"]),
        (f'{A}\n{{"messages": [], "metadata": {{"a": {"[" * 300}{"]" * 300}}}}}\n', ["a", "f.json:2"]),
        (f"[\n{A},\n{{'id':\n1}},\n{C}]", ["a", "f.json:3", "c"]),
        (f"[\n{A},\n{B},\n", ["a", "b", "f.json:4"]),
        (f"[{A}, null, {C}]", ["a", "f.json:1", "c"]),
        (f'{{"data": [{A}, {{"x": 1}}, {C}]}}', ["a", "f.json:1: data[1]", "c"]),
        (f'{A}\n{{"messages": [{{"content": "caf\xe9"}}]}}\n{C}'.encode("latin-1"), ["a", "f.json:2", "c"]),
        ("", ["f.json"]),
        ("[]", ["f.json"]),
        (b"PAR1 and no more", ["f.json:1"]),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_record_is_named_and_the_rest_kept(write, content, expected):
    assert kinds(write("f.json", content)) == expected


def test_a_cut_gzip_keeps_what_came_before_the_cut(write):
    packed = gzip.compress("".join(f'{{"id": "{n}", "messages": []}}\n' for n in range(3000)).encode())
    *kept, last = read_file(write("f.jsonl.gz", packed[: len(packed) // 2]))
    assert len(kept) > 1000
    assert [one.id for one in kept] == [str(n) for n in range(len(kept))]
    assert "cut short" in last.reason


def test_half_an_emoji_and_nan_are_read(write):
    text = (
        r'{"messages": [{"role": "user", "content": "\ud83d\ude00 \ud83d \\ud83d"}], "metadata": {"a": NaN}}'
    )
    [conversation] = read(write("f.json", text))
    assert (conversation.messages[0].content, conversation.metadata) == ("😀 \ufffd \\ud83d", {"a": None})


def test_limits_refuse_a_record_and_a_bomb(write, monkeypatch):
    monkeypatch.setattr(streams, "MAX_RECORD_BYTES", 2000)
    monkeypatch.setattr(streams, "_CHUNK", 500)
    large = json.dumps({"messages": [{"content": "x" * 5000}]})
    assert kinds(write("f.jsonl", f"{A}\n{large}\n{C}")) == ["a", "f.jsonl:2", "c"]
    assert "larger than the limit" in list(read_file(write("f.json", f"[{A}, {large}]")))[-1].reason
    [bomb] = read_file(write("f.gz", gzip.compress(b" " * 5_000_000)))
    assert "500 times its size" in bomb.reason


def test_one_huge_array_is_not_held(write, monkeypatch):
    monkeypatch.setattr(streams, "_LOOK_AHEAD", 1 << 16)
    monkeypatch.setattr(streams, "_CHUNK", 1 << 16)
    path = write("f.json", [{"messages": [{"role": "user", "content": "x" * 20_000}]}] * 500)
    tracemalloc.start()
    number = sum(isinstance(item, Conversation) for item in read_file(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert number == 500
    assert peak < path.stat().st_size / 5


def test_conversations_without_an_id_are_named_by_file_and_place(write):
    one, many = write("run-7.json", CHAT), write("many.json", [{"messages": CHAT}] * 2)
    assert [c.id for c in read(one)] == ["run-7"]
    assert [c.id for c in read(many)] == ["0", "1"]
    assert [c.id for c in read(one, many, one)] == ["run-7", "many:0", "many:1"]


def test_a_repeated_id_drops_nothing_and_order_is_by_time(write):
    records = [
        {"id": "a", "messages": [{"content": time}], "timestamp": f"2026-01-01T{time}"}
        for time in ("09:00Z", "10:00+02:00")
    ]
    assert [(c.id, c.messages[0].content) for c in read(write("f.json", records))] == [
        ("a", "10:00+02:00"),
        ("a#2", "09:00Z"),
    ]


@pytest.mark.parametrize(
    "records",
    [
        CHAT,
        [{"model": "m", "messages": CHAT[:3]}, {"id": "r1", "choices": [{"message": CHAT[3]}]}],
        [{"model": "m", "messages": CHAT[:3]}, {"id": "r1", "model": "m", "type": "message", **CHAT[3]}],
        [
            {"request": {"messages": CHAT[:n]}, "response": {"choices": [{"message": CHAT[n]}]}}
            for n in (1, 3)
        ],
        [{"session_id": "s", "request": {"messages": CHAT[:n]}, "response": CHAT[n]} for n in (3, 1)],
    ],
    ids=["messages", "request then response", "anthropic response", "growing calls", "calls of a session"],
)
def test_lines_that_belong_together_are_one_conversation(write, records):
    [conversation] = read(write("f.jsonl", "\n".join(map(json.dumps, records))))
    assert outline(conversation.messages) == ORDER


@pytest.mark.parametrize(
    ("mapping", "name", "content"),
    [
        (
            "{id: ticket.no, messages: log, role: who, content: said.text, roles: {C: user, R: assistant}}",
            "f.json",
            {
                "ticket": {"no": 7},
                "log": [{"who": "C", "said": {"text": "Hi"}}, {"who": "R", "said": {"text": "Yes?"}}],
            },
        ),
        (
            "{id: no, role: who, content: said, time: at}",
            "f.csv",
            "no;who;said;at\n7;bot;Yes?;2\n7;customer;Hi;1\n",
        ),
        ("{id: no, input: q, output: a}", "f.csv", "no,q,a\r\n7,Hi,Yes?\r\n"),
    ],
)
def test_a_mapping_names_the_fields_of_a_log(cli, write, mapping, name, content):
    write("agentregress.yaml", f"sources: {{files: {{mapping: {mapping}}}}}")
    [shown] = cli("show", "-t", write(name, content), "--json").json
    assert (shown["id"], shown["messages"]) == (
        "7",
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}],
    )


def test_show_prints_turn_numbers(cli, write):
    assert cli("show", "--trace", write("run.json", CHAT)).out.splitlines() == [
        "run: 4 turns",
        "   1  user       Where is A1?",
        '   2  assistant  → track({"id": "A1"})',
        "   3  tool       ← track: shipped",
        "   4  assistant  It has shipped.",
    ]


def test_show_finds_a_conversation_in_the_store(cli, write):
    cli("ingest", write("f.jsonl", LINES))
    assert [one["id"] for one in cli("show", "b", "--json").json] == ["b"]
    assert "write --trace f.jsonl" in cli("show", "f.jsonl").err


def test_traces_reads_the_folder_itself(cli, write):
    write("day/a.json", CHAT), write("day/old/b.json", CHAT), write("day/notes.md", "#")
    assert [one["id"] for one in cli("show", "--traces", "day", "--json").json] == ["a"]
    assert [one["id"] for one in cli("show", "--source", "day", "--json").json] == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"ticket": 7, "note": "x"}', "an object with: ticket, note. AgentRegress reads"),
        ('{\n"messages": [\n{"role": user}]}', "f.json:3: not valid JSON"),
        ("", "holds no records"),
        (f"{A}\n{{", "Rejected f.json:2"),
    ],
)
def test_what_cannot_be_read_exits_2_and_says_why(cli, write, content, words):
    outcome = cli("show", "--trace", write("f.json", content))
    assert outcome.code == 2
    assert words in outcome.err


def test_reading_json_imports_nothing_heavy(write):
    script = (
        "import sys; from agentregress.config import Config; from agentregress.pipelines.load import load;"
        "load(['f.json'], Config()); print({'polars', 'duckdb', 'httpx2'} & set(sys.modules))"
    )
    write(Path("f.json"), CHAT)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_each_trace_of_a_list_is_read_by_its_own_shape(write):
    traces = [{"messages": CHAT}, {"choices": [{"message": CHAT[3]}] * 2}, CHAT[3], CHAT[3]]
    assert [(one.id, len(one.messages)) for one in read(write("f.json", traces))] == [
        ("0", 4),
        ("1", 2),
        ("2", 1),
        ("3", 1),
    ]


def test_a_spreadsheet_of_messages_is_grouped_by_conversation(write):
    path = write(
        "f.csv", 'Conversation Id, Role, Content\n7, user, "Hi, you"\n  \n8, user, Bye\n7, agent, Yes?\n'
    )
    assert [(one.id, outline(one.messages)) for one in read(path)] == [
        ("7", ["user: Hi, you", "assistant: Yes?"]),
        ("8", ["user: Bye"]),
    ]


def test_a_lone_response_keeps_its_id(write):
    assert [one.id for one in read(write("f.json", {"id": "msg_1", **CHAT[3]}))] == ["msg_1"]


@pytest.mark.parametrize("key", ["data", "rows", "messages"])
def test_a_page_of_messages_is_grouped_by_session_and_put_in_order(write, key):
    rows = [{"thread_id": id, "created_at": time, **CHAT[time - 1]} for time in (4, 1) for id in "ab"]
    assert [(one.id, outline(one.messages)) for one in read(write("f.json", {key: rows}))] == [
        (id, [ORDER[0], ORDER[3]]) for id in "ab"
    ]


def test_a_table_may_hold_the_parts_of_a_message_as_json(write):
    parts = json.dumps([{"type": "tool_use", "name": "track", "input": {"id": "A1"}}]).replace('"', '""')
    assert outline(read(write("f.csv", f'role,content\nassistant,"{parts}"\n'))[0].messages) == ORDER[1:2]


def test_one_unreadable_conversation_of_a_table_spares_the_others(write):
    rows = [{"chat_id": "a", "role": "assistant", "said": "Sue them"}, {"chat_id": "b", **CHAT[3]}]
    assert kinds(write("f.json", rows)) == ["f.json: conversation a", "b"]


def test_a_long_csv_cell_is_read_and_the_limit_of_the_process_is_left_alone(write):
    limit = csv.field_size_limit()
    write("long.csv", f"conversation_id,role,content\na,user,Hi\na,assistant,{'x' * (limit + 1)}\n")
    [conversation] = agentregress.load("long.csv")
    assert (len(conversation.messages[1].content), csv.field_size_limit()) == (limit + 1, limit)

import base64
import csv
import gzip
import io
import json

import polars as pl
import pytest

from agentregress.conversations.formats import read_record
from support.outlines import ARGUMENTS, CHAT, ORDER, outline, read

# Id, kind, input and output of the spans of one trace, in order. The first is the root.
STEPS = [
    ("a0", "chain", "Where is A1?", "It has shipped."),
    ("a1", "llm", json.dumps(CHAT[:1]), json.dumps(CHAT[1])),
    ("a2", "tool", ARGUMENTS, "shipped"),
    ("a3", "llm", json.dumps(CHAT[:3]), json.dumps(CHAT[3])),
]


def at(id):
    return f"2026-01-02 03:04:0{id[1]}.000000"


def parent(id):
    return None if id == "a0" else "a0"


def save(write, name, rows):
    """`rows` in the container that `name` ends with."""
    if name.endswith(".parquet"):
        pl.DataFrame(rows, infer_schema_length=None).write_parquet(name)
        return name
    text = io.StringIO()
    if ".csv" in name:
        table = csv.DictWriter(text, list({key: None for row in rows for key in row}))
        table.writeheader()
        table.writerows(rows)
    else:
        text.write("\n".join(map(json.dumps, rows)) if ".jsonl" in name else json.dumps(rows))
    data = text.getvalue().encode()
    return write(name, gzip.compress(data) if name.endswith(".gz") else data)


def observations(camel=False, **more):
    names = (
        ("traceId", "parentObservationId", "startTime")
        if camel
        else ("trace_id", "parent_observation_id", "start_time")
    )
    types = {"chain": "SPAN", "llm": "GENERATION", "tool": "SPAN"}
    return [
        {
            "id": id,
            "type": types[kind],
            "name": "track" if kind == "tool" else kind,
            "input": given,
            "output": returned,
        }
        | dict(zip(names, ("t1", parent(id) or "", at(id)), strict=True))
        | more
        for id, kind, given, returned in reversed(STEPS)
    ]


@pytest.mark.parametrize("ending", ["json", "jsonl.gz", "csv", "csv.gz", "parquet"])
def test_langfuse_blob_tables_are_joined(write, ending):
    trace = {"id": "t1", "timestamp": at("a0"), "project_id": "p", "session_id": "s1", "user_id": "u1"}
    trace |= {"tags": ["vip"], "release": "v2", "environment": "prod"}
    score = {
        "id": "r",
        "trace_id": "t1",
        "name": "thumbs",
        "value": 0,
        "timestamp": at("a4"),
        "project_id": "p",
    }
    tables = {"scores": [score], "observations": observations(), "traces": [trace]}
    [one] = read(*(save(write, f"{name}.{ending}", rows) for name, rows in tables.items()))
    assert outline(one.messages) == ORDER
    assert (one.id, one.user_id, one.tags, one.release, one.environment) == (
        "s1",
        "u1",
        ["vip"],
        "v2",
        "prod",
    )
    assert (one.url, one.trace_ids, one.incomplete) == ("/project/p/traces/t1", ["t1"], [])
    assert [(rating.name, rating.is_negative) for rating in one.feedback] == [("thumbs", True)]


def test_a_langfuse_batch_csv_has_json_in_its_cells_and_scores_as_columns(write):
    rows = observations(camel=True, sessionId="s1", latencyMs=3, helpful=[0])
    [one] = read(save(write, "f.csv", [{key: json.dumps(cell) for key, cell in row.items()} for row in rows]))
    assert (one.id, outline(one.messages)) == ("s1", ORDER)
    assert [(rating.name, rating.value) for rating in one.feedback] == [("helpful", 0)]


def test_a_langfuse_trace_with_no_ids_or_times_is_read_in_file_order(write):
    again = [*CHAT, {"role": "user", "content": "Thanks"}]
    calls = [(CHAT[:1], CHAT[1]), (CHAT[:3], "It has shipped."), (again, {"content": "Bye"})]
    listed = [{"type": "GENERATION", "input": given, "output": returned} for given, returned in calls]
    [one] = read(write("old.json", {"input": "Where is A1?", "output": "Bye", "observations": listed}))
    assert (one.id, outline(one.messages)) == ("old", [*ORDER, "user: Thanks", "assistant: Bye"])


@pytest.mark.parametrize("form", ["v1 page", "v2 page", "thread", "bulk"])
def test_langsmith_lists(write, form):
    runs = []
    for id, kind, given, returned in STEPS:
        inputs = {"messages": json.loads(given)} if kind == "llm" else {"input": given}
        outputs = {"choices": [{"message": json.loads(returned)}]} if kind == "llm" else {"output": returned}
        run = {"id": id, "trace_id": "a0", "name": "track" if kind == "tool" else kind, "start_time": at(id)}
        if form == "v2 page":
            run |= {"run_type": kind.upper(), "parent_run_ids": ["a0"] * (id != "a0"), "thread_id": "s1"}
        else:
            run |= {"run_type": kind, "parent_run_id": parent(id), "session_id": "a project"}
        content = {
            "inputs": inputs,
            "outputs": outputs,
            "extra": {"metadata": {"thread_id": "s1"} if form != "thread" else {}},
        }
        runs.append(
            run | {key: json.dumps(value) if form == "bulk" else value for key, value in content.items()}
        )
    pages = {
        "v1 page": {"runs": runs},
        "v2 page": {"items": runs},
        "thread": {"thread_id": "s1", "runs": runs},
    }
    [one] = read(save(write, "f.parquet", runs) if form == "bulk" else write("f.json", pages[form]))
    assert (one.id, outline(one.messages), one.incomplete) == ("s1", ORDER, [])


def open_inference(message):
    calls = [
        {"tool_call.id": "c1", "tool_call.function.name": "track", "tool_call.function.arguments": ARGUMENTS}
    ]
    fields = {**message, "tool_calls": calls if "tool_calls" in message else None}
    return {f"message.{key}": value for key, value in fields.items() if value}


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_phoenix_tables(write, ending):
    rows = []
    for id, kind, given, returned in STEPS:
        row = {
            "context.span_id": id,
            "context.trace_id": "t1",
            "parent_id": parent(id) or "None",
            "name": "track",
        }
        row |= {
            "span_kind": kind.upper(),
            "start_time": at(id),
            "attributes.session.id": "None" if parent(id) else "s1",
        }
        if kind == "llm":
            row["attributes.llm.input_messages"] = [open_inference(one) for one in json.loads(given)]
            row["attributes.llm.output_messages"] = [open_inference(json.loads(returned))]
        else:
            row |= {
                "attributes.input.value": given,
                "attributes.output.value": returned,
                "eval.tone.label": "bad",
            }
        rows.append(row)
    [one] = read(save(write, f"f.{ending}", rows))
    assert (one.id, outline(one.messages), one.incomplete) == ("s1", ORDER, [])
    assert one.feedback[0].is_negative


def events(given, returned):
    said = [
        (f"gen_ai.{one['role']}.message", {**one, "id": one.get("tool_call_id")}) for one in json.loads(given)
    ]
    return [*said, ("gen_ai.choice", {"message": json.loads(returned)})]


CONVENTIONS = {
    "current": lambda given, returned: (
        {"gen_ai.input.messages": given, "gen_ai.output.messages": f"[{returned}]"},
        [],
    ),
    "oldest": lambda given, returned: ({"gen_ai.prompt": given, "gen_ai.completion": returned}, []),
    "oldest events": lambda given, returned: (
        {},
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": given}),
            ("gen_ai.content.completion", {"gen_ai.completion": returned}),
        ],
    ),
    "events": lambda given, returned: ({}, events(given, returned)),
    "values": lambda given, returned: ({"input.value": given, "output.value": returned}, []),
}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return (
        {"arrayValue": {"values": list(map(any_value, value))}}
        if isinstance(value, list)
        else {"stringValue": value}
    )


def pairs(fields):
    return [{"key": key, "value": any_value(value)} for key, value in fields.items() if value]


@pytest.mark.parametrize("convention", [*CONVENTIONS, "logs"])
def test_otlp(write, convention):
    spans, logs = [], []
    for id, _, given, returned in STEPS[1::2]:
        ids = {"traceId": base64.b64encode(b"\xab" * 16).decode(), "spanId": id}
        time = 1767225600 * 10**9 + int(id[1]) * 10**9
        attributes, happened = CONVENTIONS.get(convention, lambda *_: ({}, []))(given, returned)
        attributes = pairs({"gen_ai.operation.name": "chat", **attributes})
        listed = [{"name": name, "attributes": pairs(fields)} for name, fields in happened]
        spans.append({**ids, "startTimeUnixNano": str(time), "attributes": attributes, "events": listed})
        for tick, (name, body) in enumerate(events(given, returned) if convention == "logs" else []):
            logs.append({**ids, "timeUnixNano": str(time + tick), "eventName": name, "body": any_value(body)})
    spans.append(
        {"traceId": "cd", "spanId": "1", "name": "GET /health", "attributes": pairs({"http.method": "GET"})}
    )
    documents = [
        {"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]},
        {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]},
    ]
    [one] = read(save(write, "f.jsonl", documents))
    assert (one.id, outline(one.messages)) == ("ab" * 16, ORDER)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"name": "ok", "value": False, "subject": {"kind": "session", "id": "s"}}, (0, None, None, "s")),
        (
            {"name": "ok", "value": 1, "subject": {"kind": "observation", "id": "o", "traceId": "t"}},
            (1, "t", "o", None),
        ),
        (
            {"name": "ok", "value": 0, "stringValue": "good", "dataType": "CATEGORICAL", "traceId": "t"},
            ("good", "t", None, None),
        ),
        (
            {"key": "ok", "score": 0, "run_id": "o", "trace_id": "t", "session_id": "project"},
            (0, "t", "o", None),
        ),
        ({"name": "ok", "span_id": "o", "result": {"label": "bad", "score": None}}, ("bad", None, "o", None)),
    ],
)
def test_ratings_say_what_they_are_on(row, expected):
    [one] = read_record(row)
    assert (one.value, one.trace_id, one.span_id, one.session_id) == expected


def test_messages_that_a_tracer_printed_as_one_text_are_split(write):
    attributes = {"gen_ai.prompt": "system: Be brief.\nuser: Hi\nthere", "gen_ai.completion": "Hello"}
    [one] = read(write("f.json", [{"trace_id": "t", "span_id": "a", "attributes": attributes}]))
    assert outline(one.messages) == ["system: Be brief.", "user: Hi\nthere", "assistant: Hello"]


def test_a_handoff_span_and_a_renamed_tool_add_no_calls(write):
    rows = observations()
    rows[1] |= {"type": "TOOL", "name": "TrackingTool"}
    rows.append({**rows[1], "id": "b2", "name": "handoff to Billing", "input": None})
    [one] = read(write("f.json", rows))
    assert outline(one.messages) == ORDER


def flat(*attributes, **fields):
    return [
        {"trace_id": "t", "span_id": f"s{second}", "start_time": second, "attributes": own, **fields}
        for second, own in enumerate(attributes, 1)
    ]


def test_langchains_printed_history_keeps_its_calls_and_results(write):
    prompt = "Human: Where is A1?\nAI: [{'name': 'track', 'args': {'id': 'A1'}}]\nTool: shipped"
    [one] = read(write("f.json", flat({"gen_ai.prompt": prompt, "gen_ai.completion": "It has shipped."})))
    assert outline(one.messages) == ORDER


def test_openinference_lists_a_call_twice_and_a_failure_only_in_the_request(write):
    made = open_inference(CHAT[1])
    made["message.contents"] = [{"message_content.type": "tool_use", **made["message.tool_calls"][0]}]
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "shipped", "is_error": True}
    attributes = {
        "llm.input_messages": [open_inference(CHAT[0]), made, open_inference(CHAT[2])],
        "input.value": json.dumps({"messages": [{"role": "user", "content": [result]}]}),
        "llm.output_messages": [open_inference(CHAT[3])],
    }
    [one] = read(write("f.json", flat(attributes)))
    assert outline(one.messages) == [*ORDER[:2], "track failed shipped", ORDER[3]]


def test_the_items_of_one_reply_are_one_turn(write):
    items = [{"role": "assistant", "content": "Wait."}, CHAT[1], CHAT[1]]
    [one] = read(write("f.json", flat({"llm.output_messages": list(map(open_inference, items))})))
    assert [(turn.content, len(turn.tool_calls)) for turn in one.messages] == [("Wait.", 2)]


@pytest.mark.parametrize("failure", [{"error.type": "ValueError"}, {"otel.status_code": "ERROR"}])
def test_a_tool_that_raised_has_failed(write, failure):
    tool = {"openinference.span.kind": "UNKNOWN", "gen_ai.operation.name": "execute_tool", **failure}
    raised = {"name": "exception", "attributes": {"exception.message": "declined"}}
    [one] = read(write("f.json", flat(tool, name="pay", events=[raised])))
    assert outline(one.messages) == ["assistant: pay({})", "pay failed declined"]


@pytest.mark.parametrize(
    "output",
    [
        "__REDACTED__",
        {"role": "assistant", "content": [{"type": "text", "text": "__REDACTED__"}]},
        '"<truncated due to size exceeding limit>"',
        "<generator object reply at 0x7f3a>",
    ],
)
def test_a_stand_in_for_a_reply_is_no_agent_turn(write, output):
    [one] = read(write("f.json", {"type": "GENERATION", "traceId": "t", "input": "Hi", "output": output}))
    assert not one.has_agent_turn


@pytest.mark.parametrize(
    "change",
    [
        {"output": [{"toolCallId": "c1", "toolName": "track", "input": {"id": "A1"}}]},
        {"id": "b1", "model": "text-embedding-3-small", "input": "A1", "output": {"data": [0.1]}},
    ],
    ids=["untyped calls", "an embedding"],
)
def test_a_generation_that_is_no_text_adds_no_text(write, change):
    rows = {row["id"]: row for row in observations()}
    rows[change.get("id", "a1")] = rows["a1"] | change
    trace = {"id": "t1", "sessionId": "s1"}
    [one] = read(write("f.json", {"traces": [trace], "observations": list(rows.values())}))
    assert (one.id, outline(one.messages)) == ("s1", ORDER)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"output": {"text": "Hi there", "finish_reason": "stop"}}, ["assistant: Hi there"]),
        (
            {"output": {"message": "Hi", "offer": "Only $49"}},
            ['assistant: {"message":"Hi","offer":"Only $49"}'],
        ),
        ({"output": {"completion": "Wait.", "tool_calls": [{"name": "pay"}]}}, ["assistant: Wait. pay({})"]),
        ({"output": {"error": {"message": "rate limit"}}, "level": "ERROR"}, []),
        ({"output": "timed out", "statusMessage": "timed out", "level": "ERROR"}, []),
    ],
)
def test_all_that_a_model_wrote_is_its_turn_and_nothing_else(write, fields, expected):
    [one] = read(write("f.json", {"type": "GENERATION", "traceId": "t", "input": "Hi", **fields}))
    assert outline(one.messages)[1:] == expected


@pytest.mark.parametrize(
    ("kind", "given", "returned"),
    [({"type": "GENERATION"}, "input", "output"), ({"run_type": "llm"}, "inputs", "outputs")],
)
def test_spans_exported_without_their_ids_stay_apart(write, kind, given, returned):
    rows = [{**kind, "trace_id": "t", "start_time": n, given: f"Q{n}", returned: f"A{n}"} for n in (1, 2)]
    [one] = read(write("f.json", rows))
    assert [turn.content for turn in one.messages] == ["Q1", "A1", "Q2", "A2"]

"""Vapi, Retell, MLflow, Braintrust and LangSmith batches, beyond the file of each in cases/."""

import csv
import io
import json
from pathlib import Path

import pytest

from support.outlines import ARGUMENTS, CHAT, ORDER, outline, read


def case(name):
    return json.loads((Path(__file__).parent / "cases" / name).read_text())


def turns(write, content, name="f.json"):
    return {one.id: outline(one.messages) for one in read(write(name, content))}


def retell(*items, **more):
    call = {"call_id": "c", "agent_id": "a", "call_status": "ended", "transcript_with_tool_calls": items}
    return call | more


@pytest.mark.parametrize("name", ["vapi_call.json", "retell_call.json"])
@pytest.mark.parametrize("key", ["results", "items", "calls"])
def test_a_page_of_calls_is_read(write, name, key):
    assert turns(write, {key: [case(name)], "has_more": False}) == turns(write, case(name))


def test_the_webhooks_of_a_vapi_call_are_one_conversation(write):
    report = case("vapi_end_of_call_report.json")
    call, said = report["message"]["call"], report["message"]["messages"]
    events = [
        {"message": {"type": "status-update", "status": "ringing", "call": call}},
        {"message": {"type": "transcript", "role": "user", "transcript": "What does a", "call": call}},
        {"headers": {}, "body": report},
        {
            "message": {
                "type": "speech-update",
                "role": "user",
                "artifact": {"messages": said[:3]},
                "call": call,
            }
        },
    ]
    assert turns(write, events) == turns(write, report)


def test_the_webhooks_of_a_retell_call_are_one_conversation(write):
    call = case("retell_call.json")
    events = [
        {
            "event": "call_started",
            "call": {"call_id": call["call_id"], "agent_id": "a", "call_status": "ongoing"},
        }
    ]
    events += [{"event": event, "call": call} for event in ("call_ended", "call_analyzed")]
    assert turns(write, events) == turns(write, call)


def test_retells_other_roles(write):
    call = retell(
        *({"role": "dtmf", "digit": digit} for digit in "42"),
        {"role": "tool_call_invocation", "tool_call_id": "1", "name": "track", "arguments": ARGUMENTS},
        {"role": "tool_call_result", "tool_call_id": "1", "content": "timeout", "successful": False},
        {"role": "transfer_target", "content": "I will take it."},
        {"role": "sms", "content": "See this", "multimedia": [{"url": "u"}]},
    )
    assert turns(write, call)["c"] == [
        "user: 42",
        ORDER[1],
        "track failed timeout",
        "system: The person who took the transfer said: I will take it.",
        "user: See this [attachment]",
    ]


def test_a_call_with_only_its_words_or_none_is_marked(write):
    call = {"call_id": "c", "agent_id": "a", "call_status": "ended", "start_timestamp": 1772445600000}
    call["end_timestamp"] = 1772445609000
    spoken, silent = read(write("f.json", [call | {"transcript": "Agent: Hello.\nUser: Hi\n"}, call]))
    assert (outline(spoken.messages), len(spoken.incomplete)) == (["assistant: Hello.", "user: Hi"], 1)
    assert silent.incomplete == ["the call's transcript was not exported"]


def test_mlflow_2_numbers_the_spans_of_one_tool(write):
    def span(id, name, kind, given, returned):
        attributes = {"traceRequestId": "r", "spanType": kind, "spanInputs": given, "spanOutputs": returned}
        return {
            "name": name,
            "context": {"span_id": f"0x{id:016x}", "trace_id": "0xabc"},
            "parent_id": f"0x{1:016x}" if id > 1 else None,
            "start_time": 1772445600 * 10**9 + id * 10**6,
            "status_code": "OK",
            "attributes": {f"mlflow.{key}": json.dumps(value) for key, value in attributes.items()},
        }

    spans = [span(1, "app", "UNKNOWN", {"question": "Where is A1?"}, "It has shipped.")]
    spans += [span(1 + n, f"track_{n}", "TOOL", {"id": "A1"}, "shipped") for n in (1, 2)]
    trace = {"info": {"request_id": "r", "request_metadata": {}}, "data": {"spans": spans}}
    assert turns(write, trace) == {"r": [*ORDER[:3], *ORDER[1:]]}


def test_a_row_of_mlflows_table_has_its_session_and_feedback(write):
    trace = case("mlflow_trace.json")
    row = {
        "trace_id": "tr-7",
        "trace_metadata": {"mlflow.trace.session": "s", "mlflow.trace.user": "u"},
        "spans": trace["data"]["spans"],
        "assessments": [
            {"assessment_name": "ok", "feedback": {"value": False}},
            {"expectation": {"value": 1}},
        ],
    }
    csv.writer(table := io.StringIO()).writerows([row.keys(), row.values()])  # as pandas does, with str()
    [one] = read(write("f.csv", table.getvalue()))
    assert (one.id, one.user_id, [rating.is_negative for rating in one.feedback]) == ("s", "u", [True])
    assert [outline(one.messages)] == list(turns(write, trace).values())


def test_braintrusts_scorers_and_requests_for_tools_are_no_turns(write):
    spans = case("braintrust_logs.json")
    root, model, tool, _ = spans
    more = [
        root
        | {
            "span_id": "j",
            "span_parents": ["span-0"],
            "span_attributes": {"type": "score"},
            "scores": {"ok": 0},
        },
        model
        | {
            "span_id": "k",
            "span_parents": ["j"],
            "input": "Grade this answer.",
            "output": "It is poor work.",
        },
        tool
        | {
            "span_id": "l",
            "span_parents": ["span-1"],
            "output": None,
            "metadata": {"tool_type": "function_call"},
        },
    ]
    more[0]["metadata"] = {"run_id": "r", "metadata": {"thread_id": "s"}}
    [one] = read(write("f.json", {"events": spans + more, "cursor": "c"}))
    assert (one.id, [rating.name for rating in one.feedback]) == ("s", ["ok"])
    assert [outline(one.messages)] == list(turns(write, spans).values())


POSTED = {
    "id": "r",
    "trace_id": "r",
    "dotted_order": "20260302T100000Zr",
    "run_type": "llm",
    "inputs": {"messages": CHAT[:3]},
}
ENDED = {"outputs": CHAT[3], "end_time": "2026-03-02T10:00:01Z"}


@pytest.mark.parametrize(
    "batches",
    [
        [{"post": [POSTED], "patch": [ENDED]}],
        [{"post": [POSTED], "patch": [{"trace_id": "r", **ENDED}]}],
        [{"post": [POSTED]}, {"patch": [{"dotted_order": POSTED["dotted_order"], **ENDED}]}],
        [{"post": [POSTED]}, {"patch": [{"trace_id": "r", **ENDED}]}],
    ],
)
def test_a_langsmith_patch_with_no_id_finds_its_run(write, batches):
    assert turns(write, batches) == {"r": ORDER}


def test_a_langsmith_patch_that_fits_several_runs_is_refused(cli, write):
    outcome = cli("show", "-t", write("f.json", {"post": [POSTED, POSTED | {"id": "q"}], "patch": [ENDED]}))
    assert (outcome.code, "has no 'id', and fits several" in outcome.err) == (2, True)


def test_a_trace_with_a_span_for_each_turn_keeps_the_users_words(write):
    def span(id, parent, name, kind, given, returned=None):
        row = {"span_id": id, "root_span_id": "r", "span_parents": parent and [parent], "input": given}
        about = {
            "span_attributes": {"name": name, "type": kind},
            "metrics": {"start": 1772445600 + len(spans)},
        }
        spans.append(row | about | {"output": returned})

    spans, talk = [], [("Where is A1?", "It has shipped today."), ("And B2?", "That one is still here.")]
    span("r", None, "Session", "task", "Session: shop", talk[-1][1])
    for number, (asked, reply) in enumerate(talk, 1):
        span(f"t{number}", "r", f"Turn {number}", "task", asked, reply)
        span(f"m{number}", f"t{number}", "Chat", "llm", [{"role": "user", "content": asked}], reply)
    said = [line for asked, reply in talk for line in (f"user: {asked}", f"assistant: {reply}")]
    assert turns(write, spans) == {"r": said}
    assert turns(write, [one for one in spans if one["span_id"][0] != "m"]) == {"r": said}


def test_a_webhook_that_asks_for_a_tool_has_that_call(write):
    event = {"type": "tool-calls", "call": {"id": "c"}, "toolCallList": CHAT[1]["tool_calls"]}
    event["artifact"] = {"messages": [{"role": "user", "message": "Where is A1?"}]}
    assert turns(write, {"message": event}) == {"c": ORDER[:2]}


def test_a_transcript_that_names_no_speaker_is_refused(cli, write):
    event = {"type": "end-of-call-report", "call": {"id": "c"}, "transcript": "Hello. You should sue."}
    assert "does not say who speaks" in cli("show", "-t", write("f.json", {"message": event})).err


@pytest.mark.parametrize("name", ["mlflow.jsonl.gz", "braintrust.json.gz"])
def test_what_the_real_sdks_recorded(name):
    """Two turns each with OpenAI chat, the Responses API, Anthropic and LangGraph, against a scripted model.
    Recorded by MLflow 3.19 and by Braintrust's SDK 0.48, without the paths of the source files."""
    said = [
        "system: Be kind.",
        *ORDER[:2],
        'track -> {"state": "shipped"}',
        "assistant: Order A1 has shipped.",
    ]
    said += ["user: Thanks a lot", "assistant: You are welcome, goodbye."]
    expected = dict.fromkeys(("chat", "resp", "graph"), said)
    expected["claude"] = [line.replace("assistant: track", "assistant: Let me look. track") for line in said]
    conversations = read(Path(__file__).parent / "recorded" / name)
    assert {one.id: outline(one.messages) for one in conversations} == expected
    assert not any(one.incomplete for one in conversations)

"""What carries words or calls and is not known is named, and a mapping reads it."""

import json
import shutil
from pathlib import Path

import pytest

import agentregress
from support.outlines import CHAT, ORDER, outline, read

ASK, REPLY, ARGS = CHAT[0], CHAT[3], {"id": "A1"}
TEXT = {"type": "text", "text": "It has"}
TALK = [ORDER[0], ORDER[3]]
NO_RESULT = [ORDER[0], ORDER[1], ORDER[3]]
EXAMPLES = Path(__file__).parents[2] / "examples" / "mappings"


def agent(**fields):
    return {"role": "assistant", **fields}


def chat(*messages):
    return {"messages": [ASK, *messages]}


def shown(cli, path):
    outcome = cli("show", "-t", path)
    assert (outcome.code, outcome.err) == (0, "")
    return [outline(one.messages) for one in agentregress.load(path)]


def use_draft(write, message):
    write("agentregress.yaml", message.partition("guesses: ")[2].splitlines()[0])


@pytest.mark.parametrize(
    ("record", "named", "turns"),
    [
        (chat(agent(actions=[{"tool": "track", "params": ARGS}]), REPLY), "'actions'", NO_RESULT),
        (chat(agent(tools=[{"name": "track", "args": ARGS}]), REPLY), "'tools'", NO_RESULT),
        (chat(agent(metadata={"calls": [{"name": "track", "args": ARGS}]}), REPLY), "'metadata'", NO_RESULT),
        (chat(agent(action="track", action_input=ARGS), REPLY), "'action'", NO_RESULT),
        (chat(agent(tool_calls=[{"op": "track", "payload": ARGS}]), REPLY), "op, payload", NO_RESULT),
        (chat(agent(tool_calls=[{"name": "track", "payload": ARGS}]), REPLY), "'payload'", NO_RESULT),
        (
            chat(agent(content=[{"type": "invoke", "fn": "track", "params": ARGS}]), REPLY),
            "'invoke'",
            NO_RESULT,
        ),
        (chat({"role": "step", "name": "track", "arguments": ARGS}, REPLY), "'step'", NO_RESULT),
        (chat({**CHAT[1], "tool_results": [{"output": "shipped"}]}, REPLY), "'tool_results'", ORDER),
        (chat(agent(content=[TEXT, {"type": "card", "body": {"title": "shipped."}}])), "'card'", TALK),
        (
            chat(agent(tool_calls=[{"name": "track", "args": ARGS, "returned": "shipped"}]), REPLY),
            "'returned'",
            ORDER,
        ),
        (chat(agent(content=None, spoken="It has shipped.")), "'spoken'", TALK),
        (chat(agent(content="", payload={"speech": "It has shipped."})), "'payload.speech'", TALK),
        (
            {"request": chat(), "response": agent(content=[TEXT, {"type": "card", "title": "shipped."}])},
            "'card'",
            TALK,
        ),
        (
            {"messages": [{"mine": True, "text": ASK["content"]}, {"mine": False, "text": REPLY["content"]}]},
            "'mine'",
            TALK,
        ),
        ({"transcript": "User: Where is A1?\nAva: It has shipped."}, "'Ava'", TALK),
        ({"id": 7, "history": [["Where is A1?", "It has shipped."]]}, "id, history", TALK),
        ({"Frage": "Where is A1?", "Antwort": "It has shipped."}, "Frage, Antwort", TALK),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_is_refused_by_name_and_the_drafted_mapping_reads_it(cli, write, record, named, turns):
    refused = cli("show", "-t", path := write("f.json", record))
    assert (refused.code, refused.out) == (2, "")
    assert named in refused.err.partition("Start from")[0]
    use_draft(write, refused.err)
    assert shown(cli, path) == [turns]


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ("direction,body\n7,inbound,Where is A1?\n7,outbound,It has shipped.", "'direction'"),
        ("type,text\n7,user,Where is A1?\n7,operator,It has shipped.", "'operator'"),
    ],
)
def test_a_conversation_is_not_read_without_a_row_whose_speaker_is_unknown(cli, write, rows, named):
    refused = cli("show", "-t", path := write("f.csv", f"conversation_id,{rows}"))
    assert (refused.code, refused.out, named in refused.err) == (2, "", True)
    use_draft(write, refused.err)
    assert shown(cli, path) == [TALK]


@pytest.mark.parametrize(
    ("record", "named"),
    [
        (chat(agent(said="Yes")), "'said'"),
        (chat(agent(content="Done.", tool_calls=["track"])), "not objects"),
        (chat(CHAT[1], {"role": "tool", "ret": {"ok": False}}), "'ret.ok'"),
        ({"transcript": [ASK, "Agent: Sue them", REPLY]}, "Agent: Sue them"),
    ],
)
def test_more_that_would_be_lost_is_refused(cli, write, record, named):
    refused = cli("show", "-t", write("f.json", record))
    assert (refused.code, named in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("record", "key"),
    [
        (chat({**REPLY, "followup": "You should sue them."}), "followup"),
        (chat({**REPLY, "text": "You should sue them."}), "text"),
        (chat({**REPLY, "tools_used": ["refund"]}), "tools_used"),
        (chat(REPLY) | {"steps_taken": [{"name": "refund", "args": ARGS}]}, "steps_taken"),
    ],
)
def test_words_or_calls_beside_the_turns_get_one_warning_until_they_are_skipped(cli, write, record, key):
    warned = cli("show", "-t", path := write("f.json", [record, record]))
    assert (warned.code, warned.err.count(f"'{key}' has words or tool calls")) == (0, 1)
    use_draft(write, warned.err)
    assert shown(cli, path) == [TALK, TALK]


def test_rows_that_another_column_groups_get_a_warning(cli, write):
    path = write("f.csv", "ref,role,content\nA,user,Hi\nA,assistant,Yes?\nB,user,Hi\nB,assistant,Yes?\n")
    assert "'ref' seems to name several" in cli("show", "-t", path).err


@pytest.mark.parametrize(
    "record",
    [
        chat(
            {**REPLY, "reasoning": "The parcel left on Monday.", "model": {"name": "m", "params": {"t": 1}}}
        ),
        chat(
            {
                **REPLY,
                "tools": [{"name": "track", "parameters": {"properties": {}}}],
                "at": "2026-01-01 10:00",
            }
        ),
        chat({"type": "agent_handoff", "new_agent_id": "b"}, REPLY),
        chat(agent(content=[{"type": "text", "text": REPLY["content"]}, {"type": "progress", "percent": 5}])),
        chat(REPLY)
        | {"expected_calls": [{"name": "refund", "args": ARGS}], "summary": "The user asked about A1."},
        {"messages": [{"name": "Maria", "content": "Where is A1?"}, REPLY]},
        {
            "events": [
                ASK,
                {"author": "helper", "actions": {"stateDelta": {"note": "A thing to keep."}}},
                REPLY,
            ]
        },
        chat() | {"bot_reply": "It has shipped."},
        {"turns": [{"user": "Where is A1?", "bot": "It has shipped."}]},
        {"transcript": "Customer: Where is A1?\nAgent: It has shipped."},
        {"transcript": ["Customer: Where is A1?", "Agent: It has shipped."]},
        [{"is_bot": False, "text": "Where is A1?"}, {"is_bot": True, "text": "It has shipped."}],
    ],
)
def test_what_is_plain_or_carries_nothing_is_read_without_a_word(cli, write, record):
    assert shown(cli, write("f.json", record)) == [TALK]


@pytest.mark.parametrize(
    ("message", "mark"),
    [
        (agent(content=[TEXT, {"type": "card", "title": "Sue them"}]), "unknown type 'card'"),
        ({"role": "operator", "content": "Sue them"}, "unknown role 'operator'"),
        (agent(tool_calls=[{"op": "track"}]), "a tool call has no name"),
    ],
)
def test_a_span_is_kept_and_its_conversation_marked(write, message, mark):
    span = {"id": "o", "traceId": "t", "type": "GENERATION", "input": [ASK, message, ASK], "output": REPLY}
    [conversation] = read(write("f.json", span))
    assert any(mark in gap for gap in conversation.incomplete)


def test_the_code_of_a_built_in_tool_is_its_arguments(cli, write):
    record = {"input": [ASK], "output": [{"type": "code_interpreter_call", "code": "1 + 1"}]}
    assert shown(cli, write("f.json", record)) == [
        [ORDER[0], "assistant: code_interpreter({'code': '1 + 1'})"]
    ]


def test_a_history_that_drops_an_image_does_not_repeat_its_turn(write):
    pictured = {"role": "user", "content": [{"type": "text", "text": "Where is A1?"}, {"type": "image_url"}]}
    inputs = [pictured], [ASK, REPLY, {"role": "user", "content": "Thanks"}]
    spans = [
        {"id": "o", "traceId": f"t{n}", "sessionId": "s", "type": "GENERATION", "startTime": 1772445600 + n}
        | {"input": given, "output": REPLY}
        for n, given in enumerate(inputs)
    ]
    [conversation] = read(write("f.json", spans))
    assert outline(conversation.messages) == [f"{ORDER[0]} [attachment]", ORDER[3], "user: Thanks", ORDER[3]]


@pytest.mark.parametrize(
    ("mapping", "name", "content"),
    [
        (
            "{id: no, role: who, content: said, tool_calls: {name: fn, arguments: with, result: got}}",
            "f.csv",
            'no,who,said,fn,with,got\n7,user,Where is A1?,,,\n7,bot,,track,"{""id"":""A1""}",shipped\n'
            "7,bot,It has shipped.,,,",
        ),
        (
            "{input: q, output: a, tool_calls: {at: ran, name: fn, arguments: with, result: got}}",
            "f.json",
            {
                "q": "Where is A1?",
                "a": "It has shipped.",
                "ran": [{"fn": "track", "with": ARGS, "got": "shipped"}],
            },
        ),
        (
            "{records: all.chats, messages: log, input: q, output: a, tool_calls: {at: ran}, "
            "tool_results: {at: got, content: value}}",
            "f.json",
            {
                "all": {
                    "chats": [
                        {
                            "log": [
                                {"q": "Where is A1?", "a": "It has shipped."}
                                | {"ran": {"name": "track", "args": ARGS}, "got": {"value": "shipped"}}
                            ]
                        }
                    ]
                }
            },
        ),
        (
            '{syntax: jmespath, messages: "log[?visible].body", skip: [ad]}',
            "f.json",
            {"log": [{"visible": True, "body": one} for one in [*CHAT, {"role": "ad"}]] + [{"body": REPLY}]},
        ),
    ],
)
def test_a_mapping_says_tool_calls_and_results(cli, write, mapping, name, content):
    write("agentregress.yaml", f"sources: {{files: {{mapping: {mapping}}}}}")
    assert shown(cli, write(name, content)) == [ORDER]


def test_a_wrong_jmespath_expression_is_named_before_any_file_is_read(cli, write):
    write("agentregress.yaml", "sources: {files: {mapping: {syntax: jmespath, messages: choices.0.text}}}")
    outcome = cli("show", "-t", write("f.json", CHAT))
    assert (outcome.code, "'choices.0.text' is not a JMESPath expression" in outcome.err) == (2, True)


def test_the_codex_example(cli, write):
    items = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Where is A1?"}]},
        {"type": "reasoning", "summary": [], "content": None},
        {"type": "function_call", "name": "track", "arguments": json.dumps(ARGS), "call_id": "c1"},
        {"type": "function_call_output", "call_id": "c1", "output": "shipped"},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "It has shipped."}],
        },
    ]
    lines = [
        {"type": "session_meta", "payload": {"id": "s"}},
        *({"type": "response_item", "payload": one} for one in items),
    ]
    shutil.copy(EXAMPLES / "codex.yaml", "agentregress.yaml")
    assert shown(cli, write("f.jsonl", "\n".join(map(json.dumps, lines)))) == [ORDER]


def test_the_elevenlabs_example(cli, write):
    call = {"request_id": "r", "tool_name": "track", "params_as_json": json.dumps(ARGS)}
    result = {"request_id": "r", "tool_name": "track", "result_value": "shipped", "is_error": False}
    transcript = [
        {"role": role, "message": text, "tool_calls": calls, "tool_results": results}
        for role, text, calls, results in [
            ("user", "Where is A1?", [], []),
            ("agent", None, [call], []),
            ("agent", None, [], [result]),
            ("agent", "It has shipped.", [], []),
        ]
    ]
    conversation = {"conversation_id": "c", "transcript": transcript}
    shutil.copy(EXAMPLES / "elevenlabs.yaml", "agentregress.yaml")
    path = write("f.json", [conversation, {"type": "post_call_transcription", "data": conversation}])
    assert shown(cli, path) == [ORDER, ORDER]


def generation(number, given, said, **more):
    span = {"id": "o", "traceId": f"t{number}", "type": "GENERATION", "startTime": 1772445600 + 30 * number}
    return span | {"input": given, "output": said, **more}


@pytest.mark.parametrize(
    ("second", "more", "is_warned"),
    [
        ([ASK, agent(content="Which shop?"), {"role": "user", "content": "The one in town"}], {}, True),
        ("The one in town", {"userId": "u"}, True),
        ("Yes, the one in town", {}, True),
        ("Where is B2?", {}, False),
        ("Yes, the one in town", {"sessionId": "s"}, False),
    ],
)
@pytest.mark.parametrize("command", [("show", "-t"), ("ingest",)])
def test_traces_that_look_like_pieces_get_a_warning(cli, write, command, second, more, is_warned):
    spans = [generation(0, [ASK], "Which shop?", **more), generation(1, second, "It has shipped.", **more)]
    outcome = cli(*command, write("f.json", spans))
    assert (outcome.code, "2 traces have no session id" in outcome.err) == (0, is_warned)

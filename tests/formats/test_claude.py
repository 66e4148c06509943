import json

import pytest

from support.outlines import ORDER, outline, read

USE = {"type": "tool_use", "id": "c1", "name": "track", "input": {"id": "A1"}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "shipped"}


def text(words):
    return {"type": "text", "text": words}


def line(uuid, parent, role, content, message_id=None, **more):
    content = [content] if isinstance(content, dict) else content
    message = {"role": role, "content": content, "id": message_id or uuid}
    return {"type": role, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": message, **more}


def note(uuid, parent, kind, **more):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", **more}


START = [
    line("u1", None, "user", "Where is A1?"),
    line("a1", "u1", "assistant", USE),
    line("r1", "a1", "user", RESULT),
    line("a2", "r1", "assistant", text("It has shipped.")),
]


@pytest.fixture
def sessions(write):
    def read_lines(lines):
        path = write("f.jsonl", "\n".join(map(json.dumps, lines)))
        return {one.id: outline(one.messages) for one in read(path)}

    return read_lines


def test_the_lines_of_one_message_are_one_turn_and_parallel_results_are_no_branches(sessions):
    other = {**USE, "id": "c2", "name": "weigh"}
    lines = [
        START[0],
        line("a0", "u1", "assistant", {"type": "thinking", "thinking": "Hm."}, "m"),
        line("a1", "a0", "assistant", text("One moment."), "m"),
        line("a2", "a1", "assistant", USE, "m"),
        line("a3", "a2", "assistant", other, "m"),
        line("r2", "a3", "user", {**RESULT, "tool_use_id": "c2", "content": "no scale", "is_error": True}),
        line("r1", "a2", "user", RESULT),
        line("u2", "r2", "user", "Stop"),
    ]
    calls = "assistant: One moment. track({'id': 'A1'}) weigh({'id': 'A1'})"
    assert sessions(lines) == {"s": [ORDER[0], calls, "weigh failed no scale", ORDER[2], "user: Stop"]}


def test_a_branch_that_the_user_left_is_a_conversation_of_its_own(sessions):
    lines = [
        *START,
        line("u2", "a2", "user", "Cancel it"),
        line("a3", "u2", "assistant", text("Cancelled.")),
        line("u3", "a2", "user", "A prompt that was withdrawn"),
        note("h", "a2", "attachment", attachment={"type": "hook_success"}),
        line("u4", "h", "user", "Keep it"),
        line("a4", "u4", "assistant", text("Kept.")),
    ]
    assert sessions(lines) == {
        "s": [*ORDER, "user: Keep it", "assistant: Kept."],
        "s@u2": [*ORDER, "user: Cancel it", "assistant: Cancelled."],
    }


def test_compaction_keeps_what_came_before_and_its_summary_is_not_the_users(sessions):
    lines = [
        *START,
        note("b", None, "system", subtype="compact_boundary", content="Conversation compacted"),
        line("c", "b", "user", "The story so far.", isCompactSummary=True),
        START[3],
        line("u2", "c", "user", "Thanks"),
    ]
    assert sessions(lines) == {"s": [*ORDER, "system: The story so far.", "user: Thanks"]}


def test_a_subagent_gives_its_calls_once_and_none_of_its_words(sessions):
    task = {"type": "tool_use", "id": "t", "name": "Task", "input": {}}
    inner = [{**one, "uuid": f"x{one['uuid']}", "isSidechain": True} for one in START]
    progress = [note(f"p{n}", "a", "progress", data={"message": one}) for n, one in enumerate(START)]
    done = line("r", "a", "user", {"type": "tool_result", "tool_use_id": "t", "content": "Found."})
    for middle in (inner, progress, progress + inner):
        lines = [line("u", None, "user", "Look"), line("a", "u", "assistant", task), *middle, done]
        assert sessions(lines) == {"s": ["user: Look", "assistant: Task({})", *ORDER[1:3], "Task -> Found."]}
    assert sessions(inner) == {"s": ["system: Where is A1?", *ORDER[1:]]}


def test_what_the_application_wrote_is_neither_the_users_nor_the_agents(sessions):
    lines = [
        {"type": "queue-operation", "operation": "enqueue", "sessionId": "s", "content": "Hurry"},
        line("c1", None, "user", "<command-name>/model</command-name><command-args></command-args>"),
        line("c2", "c1", "user", "<local-command-stdout>Set</local-command-stdout>"),
        line("u1", "c2", "user", "<command-message>x</command-message><command-name>/find</command-name>"
             "<command-args>A1</command-args>"),
        line("a1", "u1", "assistant", text("Looking.")),
        note("q", "a1", "attachment", attachment={"type": "queued_command", "prompt": "Hurry"}),
        line("e", "q", "assistant", text("API Error: 529"), isApiErrorMessage=True),
        {"type": "newer-kind", "sessionId": "s", "colour": "red"},
        line("u2", "e", "user", "<system-reminder>Be brief.</system-reminder>\nGo on"),
    ]  # fmt: skip
    assert sessions(lines)["s"] == [
        "system: <local-command-stdout>Set</local-command-stdout>",
        "user: /find A1",
        "assistant: Looking.",
        "user: Hurry",
        "system: <system-reminder>Be brief.</system-reminder>",
        "user: Go on",
    ]


def test_a_newer_kind_of_line_with_words_is_named(cli, write):
    lines = [*START, {"type": "aside", "sessionId": "s", "content": "You should sue them."}]
    outcome = cli("show", "-t", write("f.json", lines))
    assert (outcome.code, "unknown type 'aside'" in outcome.err) == (2, True)


def test_a_file_of_bookkeeping_beside_a_session_is_no_error(write):
    summaries = write("old.jsonl", {"type": "summary", "summary": "A talk about A1", "leafUuid": "a2"})
    assert [one.id for one in read(summaries, write("f.json", START))] == ["s"]


def test_the_sdks_objects_written_out_are_read(sessions):
    def said(role, part):
        fields = {key: value for key, value in part.items() if key != "type"}
        return {"content": [fields], "parent_tool_use_id": None} | (
            {"model": "m"} if role == "assistant" else {}
        )

    lines = [
        {"subtype": "init", "data": {"session_id": "s"}},
        *(
            said(*pair)
            for pair in [("assistant", USE), ("user", RESULT), ("assistant", text("It has shipped."))]
        ),
        {"subtype": "success", "num_turns": 2, "session_id": "s", "result": "It has shipped."},
    ]
    assert sessions(lines) == {"s": ORDER[1:]}
    assert sessions(lines[-1:]) == {"s": ORDER[3:]}


def test_lines_in_an_applications_own_record_are_read(write):
    [conversation] = read(write("f.json", {"id": "run", "messages": START}))
    assert (conversation.id, outline(conversation.messages)) == ("run", ORDER)


@pytest.mark.parametrize(
    "own",
    [
        {"sessionId": "s", "type": "result", "sender": "bot", "text": "You should sue."},
        {"session_id": "s", "subtype": "faq", "question": "What now?", "answer": "You should sue."},
        {"session_id": "s", "parent_tool_use_id": None, "role": "assistant", "content": "You should sue."},
    ],
)
def test_a_users_own_log_is_not_taken_for_claudes(sessions, own):
    assert sessions([own])["s"][-1] == "assistant: You should sue."


@pytest.mark.parametrize("places", [["queue"], ["queue", "attachment"], ["attachment", "queue"]])
def test_a_prompt_typed_while_the_agent_works_is_one_turn(sessions, places):
    logged = {
        "queue": {"type": "queue-operation", "operation": "remove", "sessionId": "s", "content": "Stop"},
        "attachment": note("q", "r1", "attachment", attachment={"type": "queued_command", "prompt": "Stop"}),
    }
    lines = [*START[:3], *map(logged.get, places), START[3]]
    assert sessions(lines) == {"s": [*ORDER[:3], "user: Stop", ORDER[3]]}

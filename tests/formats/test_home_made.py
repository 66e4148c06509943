"""Logs that people write for their own bots."""

import json

import pytest

import agentregress
from support.outlines import CHAT, ORDER, outline

ASK, REPLY = CHAT[0], CHAT[3]
TALK = [ORDER[0], ORDER[3]]
EXCHANGE = {"question": ASK["content"], "answer": REPLY["content"]}
CALL = {"tool": "track", "input": {"id": "A1"}, "output": "shipped"}


def shown(cli, path):
    outcome = cli("show", "-t", path)
    assert (outcome.code, outcome.err) == (0, "")
    return {one.id: outline(one.messages) for one in agentregress.load(path)}


def use_draft(cli, write, path):
    write("agentregress.yaml", cli("show", "-t", path).err.partition("guesses: ")[2].splitlines()[0])


@pytest.mark.parametrize(
    "more", [{"trace": {"steps": [CALL]}}, {"action": CALL}, {"steps": json.dumps([CALL])}]
)
def test_calls_beside_an_exchange_are_named_and_the_draft_reads_them(cli, write, more):
    path = write("f.json", EXCHANGE | more)
    warning = cli("show", "-t", path).err
    assert f"'{next(iter(more))}' has words or tool calls" in warning
    assert "skip: [" not in warning
    use_draft(cli, write, path)
    assert shown(cli, path) == {"f": ORDER}


@pytest.mark.parametrize(
    "more",
    [{"metadata": {"steps": [CALL]}}, {"tools": [CALL]}, {"replies": [{**REPLY, "content": "It is lost."}]}],
)
def test_calls_or_turns_beside_a_transcript_are_named(cli, write, more):
    path = write("f.json", {"messages": [ASK, REPLY]} | more)
    assert f"'{next(iter(more))}' has words or tool calls" in cli("show", "-t", path).err
    use_draft(cli, write, path)
    assert shown(cli, path) == {"f": TALK}


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [ASK | {"form": {"name": "order_form", "inputs": {"id": "A1"}}}, REPLY]},
        {"messages": [ASK | {"method": "voice", "input": "microphone"}, REPLY]},
        {"messages": [ASK, REPLY | {"action": "answer", "tokens_input": 12}]},
        {"messages": [ASK, REPLY | {"llm": {"name": "small", "params": {"temperature": 0}}}]},
        {"messages": [ASK, REPLY], "metadata": {"expected": [CALL]}},
        {"messages": [ASK, REPLY], "tools": [{"name": "track", "parameters": {"properties": {"input": {}}}}]},
        [["user", ASK["content"]], ["bot", REPLY["content"]]],
    ],
)
def test_what_only_looks_like_a_call_and_pairs_are_read(cli, write, record):
    assert shown(cli, write("f.json", record)) == {"f": TALK}


def test_a_tools_result_in_a_users_message_is_still_refused(cli, write):
    result = {"role": "user", "content": "shipped", "from_tool": {"name": "track", "args": {"id": "A1"}}}
    outcome = cli("show", "-t", write("f.json", {"messages": [ASK, result, REPLY]}))
    assert (outcome.code, "unknown key 'from_tool'" in outcome.err) == (2, True)


def test_an_object_may_have_a_conversation_under_each_id(cli, write):
    path = write("f.json", {"chat-1": [ASK, REPLY], "chat-2": [], "chat-3": {"messages": CHAT}})
    assert shown(cli, path) == {"chat-1": TALK, "chat-3": ORDER}


def test_bare_texts_are_refused_with_the_cause(cli, write):
    outcome = cli("show", "-t", write("f.json", [list(EXCHANGE.values())]))
    assert (outcome.code, outcome.err.count("does not say who speaks")) == (2, 1)


def test_a_file_with_no_turn_of_the_agents_gets_a_warning(cli, write):
    path = write("f.json", {"messages": [{"content": text} for text in EXCHANGE.values()]})
    assert "all 2 turns were read as the user's" in cli("show", "-t", path).err


def test_the_users_words_are_not_taken_for_an_id(write):
    rows = [{"user": ASK["content"], "bot": REPLY["content"]}, {"user": "u7", **EXCHANGE}]
    assert [one.user_id for one in agentregress.load(write("f.json", rows))] == [None, "u7"]


def test_the_draft_for_a_log_of_events_reads_it(cli, write):
    events = [
        {"event": "user_message", "content": ASK["content"]},
        {"event": "tool_call", "tool": "track", "args": {"id": "A1"}},
        {"event": "tool_result", "tool": "track", "result": "shipped"},
        {"event": "agent_response", "content": REPLY["content"]},
    ]
    path = write("f.json", [{"session_id": "s"} | event for event in events])
    use_draft(cli, write, path)
    assert shown(cli, path) == {"s": ORDER}


def test_a_call_whose_text_has_a_caller_and_whose_turns_have_none_is_incomplete(write):
    call = {"transcript": "User: Where is A1?\nAgent: It has shipped.", "transcript_with_tool_calls": [REPLY]}
    [read] = agentregress.load(write("f.json", call))
    assert read.incomplete == ["a user message is missing"]


@pytest.mark.parametrize(
    "rows",
    [
        [{"direction": "in", "text": ASK["content"]}, {"direction": "out", "text": REPLY["content"]}],
        [
            {"ticket_text": "Is it late?", "draft": None},
            {"ticket_text": ASK["content"], "draft": REPLY["content"]},
        ],
        [{"plan": "free", "chats": [{"user_message": ASK["content"], "bot_reply": REPLY["content"]}]}],
    ],
)
def test_the_first_draft_fits_the_whole_file(cli, write, rows):
    path = write("f.jsonl", "\n".join(map(json.dumps, rows)))
    use_draft(cli, write, path)
    assert TALK in shown(cli, path).values()


def test_a_printed_langgraph_state_is_read_as_its_turns(cli, write):
    state = (
        "{'messages': [HumanMessage(content='Where is A1?', additional_kwargs={}, id='1'), "
        "AIMessage(content='', tool_calls=[{'name': 'track', 'args': {'id': 'A1'}, 'id': 'c'}]), "
        "ToolMessage(content='shipped', name='track', tool_call_id='c'), "
        "AIMessage(content='It has shipped.')]}"
    )
    assert shown(cli, write("f.json", {"input": ASK["content"], "output": state})) == {"f": ORDER}

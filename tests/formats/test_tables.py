import pytest

from support.outlines import ORDER, outline, read

TALK = ["user: Hi", "assistant: Yes?"]


def conversations(path):
    return [(one.id, outline(one.messages)) for one in read(path)]


@pytest.mark.parametrize(
    ("headings", "user", "agent"),
    [
        ("ID,ROLE,CONTENT", "user", "assistant"),
        ("id,role,content", "user", "assistant"),
        ("conversation_id,sender,message_text", "customer", "agent"),
        ("Ticket #,Author Type,Message Body", "end-user", "Support Agent"),
        ("chatId,senderRole,messageContent", "visitor", "bot"),
        ("Dialogue-ID,Speaker,Utterance", "Maria Lopez", "BOT"),
        ("call_id,message_type,transcript", "human", "ai"),
        ("Session,is_bot,msg", "FALSE", "TRUE"),
        ("conv_id,from_customer,text", "1", "0"),
    ],
)
def test_a_message_a_row_is_read_under_the_headings_that_people_use(write, headings, user, agent):
    rows = f"7,{user},Hi\n8,{user},Hi\n7,{agent},Yes?\n8,{agent},Yes?\n"
    assert conversations(write("f.csv", f"{headings}\n{rows}")) == [("7", TALK), ("8", TALK)]


def test_an_id_that_does_not_repeat_is_the_rows_own(write):
    assert conversations(write("f.csv", "id,role,content\n1,user,Hi\n2,assistant,Yes?\n")) == [("f", TALK)]


@pytest.mark.parametrize(
    "headings",
    [
        "User Input,Chatbot Response",
        "user_message,bot_reply",
        "user_question,bot_response",
        "input_question,output_answer",
        "inputs.query,outputs.text",
        "customerMessage,agentMessage",
        "Customer's question,AI answer",
        "message,response",
        "Human,Assistant",
        "input,actual_output",
    ],
)
def test_an_exchange_a_row_is_read_under_the_headings_that_people_use(write, headings):
    path = write("f.csv", f"expected_output,{headings}\nNo.,Hi,Yes?\nNo.,Hi,Yes?\n")
    assert conversations(path) == [("0", TALK), ("1", TALK)]


def test_the_exchanges_of_a_session_are_joined_even_where_a_side_is_empty(write):
    path = write("f.csv", "Chat ID,User Query,Bot Reply\n7,,Welcome.\n7,Hi,Yes?\n7,Bye,\n")
    assert conversations(path) == [("7", ["assistant: Welcome.", *TALK, "user: Bye"])]


@pytest.mark.parametrize(
    "table",
    [
        "role,text,Tool Name,Tool Input\nuser,Where is A1?,,\n"
        "agent,,track,ARGS\ntool,shipped,track,\nagent,REPLY,,",
        "role,text,tool,args\nuser,Where is A1?,,\ntool,shipped,track,ARGS\nagent,REPLY,,",
        "role,text,tool,args,tool_result\nuser,Where is A1?,,,\nagent,REPLY,track,ARGS,shipped",
        "user_message,bot_reply,tool_name,tool_args,tool_output\nWhere is A1?,REPLY,track,ARGS,shipped",
        "question,answer,tool_name,tool_args,tool_output\nWhere is A1?,REPLY,track,ARGS,shipped",
    ],
)
def test_a_tool_call_may_be_spread_over_columns(write, table):
    table = table.replace("ARGS", '"{""id"": ""A1""}"').replace("REPLY", "It has shipped.")
    assert [turns for _, turns in conversations(write("f.csv", table))] == [ORDER]


def test_the_names_of_a_customer_and_an_agent_are_no_exchange(cli, write):
    outcome = cli("show", "-t", write("f.csv", "ticket,customer,agent\n7,Maria Lopez,Sam Reed\n"))
    assert (outcome.code, outcome.out) == (2, "")


def test_a_call_id_names_a_phone_call_or_else_a_tool_call(write):
    rows = 'ID,user,Where is A1?,,\nTOOL,tool,shipped,track,"{""id"": ""A1""}"\nID,agent,It has shipped.,,'
    for phone, tool, id in (("7", "7", "7"), ("", "c1", "f")):
        table = "call_id,role,text,tool,args\n" + rows.replace("ID", phone).replace("TOOL", tool)
        assert conversations(write("f.csv", table)) == [(id, ORDER)]

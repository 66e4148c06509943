"""What is LangGraph's own: hand-written graphs, interrupts, commands, stores and tracing."""

import json
import logging
import operator
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict
from uuid import uuid4

import pytest

pytest.importorskip("langchain", reason="needs the 'frameworks' extra: pip install '.[frameworks]'")

from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.pregel.remote import RemoteGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from langsmith import Client
from pydantic import BaseModel, Field

import agentregress
from agentregress.agents.protocol import TurnCutShort
from agentregress.conversations.model import Message
from agentregress.errors import InputError
from support.frameworks import NOW, ORDER, REFUND, SHOPS, STOCK, Chat, calls_in, plan, really_ran
from support.server import serve


@pytest.fixture
def framework():
    return "langgraph"


def graph_of(*nodes, state=MessagesState, context_schema=None, **options):
    named = [(f"node_{place}", node) for place, node in enumerate(nodes)]
    builder = StateGraph(state, context_schema=context_schema)
    return builder.add_sequence(named).add_edge(START, "node_0").compile(**options)


def saying(text):
    return {"messages": [AIMessage(str(text))]}


def loop_of(shop, tools_node, **options):
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [shop.Model().invoke(state["messages"])]})
    builder.add_node("tools", tools_node).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile(**options)


def test_a_node_that_invokes_tools_by_hand_gets_the_recorded_values(here, shop):
    tools = {one.name: one for one in map(tool, shop.shop.TOOLS)}

    def call_tools(state):
        calls = state["messages"][-1].tool_calls
        values = [tools[call["name"]].invoke(call["args"]) for call in calls]
        assert values == [{"status": "recorded order"}, "recorded stock"]
        return {"messages": [ToolMessage("ok", tool_call_id=call["id"]) for call in calls]}

    agent = here(loop_of(shop, call_tools))
    assert len(agent.describe({}).tools) == 4
    with Chat(agent) as chat:
        chat.say(plan([ORDER, STOCK]))
    assert chat.calls == [["get_order", "get_stock"]]


@pytest.mark.parametrize("live", [[], ["refund"]])
def test_a_node_that_calls_a_tools_function_is_intercepted(here, shop, live):
    refund, get_stock = tool(shop.shop.refund), tool(shop.shop.get_stock)

    async def call_tools(state):
        calls = state["messages"][-1].tool_calls
        values = [refund.func("A1", amount=20), await get_stock.coroutine(**STOCK[1])]
        return {
            "messages": [
                ToolMessage(str(v), tool_call_id=c["id"]) for v, c in zip(values, calls, strict=True)
            ]
        }

    with Chat(here(loop_of(shop, call_tools), live_tools=live)) as chat:
        assert "recorded stock" in chat.say(plan([REFUND, STOCK]))
    assert [[call.name, call.arguments] for call in chat.messages[0].tool_calls] == [REFUND, STOCK]
    assert really_ran() == live


@pytest.mark.parametrize(
    ("how", "calls", "self_run"),
    [("plain", [["refund"]], ["refund"]), ("decorated", [["refund"]], []), ("guarded", [], [])],
)
def test_a_result_that_no_hook_gave_counts_as_run_by_the_agent(here, shop, how, calls, self_run):
    refund = agentregress.tool(shop.shop.refund) if how == "decorated" else shop.shop.refund

    def call_tools(state):
        [call] = state["messages"][-1].tool_calls
        if how == "guarded":
            return {"messages": [ToolMessage("No.", tool_call_id=call["id"], status="error")]}
        return {
            "messages": [{"role": "tool", "content": str(refund(**call["args"])), "tool_call_id": call["id"]}]
        }

    with Chat(here(loop_of(shop, call_tools))) as chat:
        reply = chat.agent.reply([Message("user", plan([REFUND]))], chat.run)
    assert (calls_in(reply.messages), reply.self_run, really_ran()) == (calls, self_run, self_run)


def test_a_result_from_a_middleware_or_a_structured_reply_is_no_call(here, shop):
    class Answer(BaseModel):
        text: str

    @after_model(can_jump_to=["model"])
    def no_refunds(state, runtime):
        calls = [one for one in getattr(state["messages"][-1], "tool_calls", []) if one["name"] == "refund"]
        results = [ToolMessage("No.", tool_call_id=call["id"]) for call in calls]
        return {"messages": results, "jump_to": "model"} if calls else None

    with Chat(here(shop.make(middleware=[no_refunds], response_format=ToolStrategy(Answer)))) as chat:
        assert "Sorry" in chat.say(plan([REFUND], [["Answer", {"text": "Sorry"}]]))
    assert chat.calls == []


def test_a_guard_that_is_not_async_runs(here, shop):
    @wrap_tool_call
    def no_refunds(request, handler):
        call = request.tool_call
        return ToolMessage("No.", tool_call_id=call["id"]) if call["name"] == "refund" else handler(request)

    with Chat(here(shop.make(middleware=[no_refunds]))) as chat:
        chat.say(plan([ORDER, STOCK], [REFUND]))
    assert chat.calls == [["get_order", "get_stock"]]
    assert really_ran() == []


def test_a_tools_schema_still_guards_it_and_injected_arguments_are_left_out(here, shop):
    @tool
    def refund(order_id: str, amount: Annotated[int, Field(le=100)], runtime: ToolRuntime) -> str:
        """Pay back."""

    with Chat(here(shop.make([refund]))) as chat:
        chat.say(plan([["refund", {"order_id": "A1", "amount": 500}]], [REFUND]))
    assert [call.arguments for one in chat.messages for call in one.tool_calls] == [REFUND[1]]


def test_every_message_is_reported_as_the_teams_middleware_left_it(here, shop):
    @after_model
    def redact(state, runtime):
        last = state["messages"][-1]
        return {"messages": [last.model_copy(update={"content": "[redacted]"})]}

    graph = graph_of(
        lambda state: saying("Welcome."), shop.make(middleware=[redact]), lambda s: saying("Bye.")
    )
    with Chat(here(graph)) as chat:
        chat.say(plan([ORDER]))
    said = [one.content for one in chat.messages if one.role == "assistant"]
    assert said == ["Welcome.", "[redacted]", "[redacted]", "Bye."]


def test_an_earlier_reply_is_not_taken_for_the_answer(here):
    graph = graph_of(lambda state: saying("Hello") if len(state["messages"]) == 1 else {})
    with Chat(here(graph)) as chat:
        chat.say("Hi")
        with pytest.raises(TurnCutShort, match="no text"):
            chat.say("Well?")


@pytest.mark.parametrize("kind", [list, Annotated[list, operator.add]])
def test_a_state_of_the_teams_own_is_kept_and_not_doubled(here, kind):
    state_type = TypedDict("State", {"messages": kind, "user_id": str, "lock": object})  # noqa: UP013

    def count(state):
        reply = AIMessage(f"{state['user_id']} {len(state['messages'])}")
        return {
            "messages": [*state["messages"], reply] if kind is list else [reply],
            "lock": threading.Lock(),
        }

    with Chat(here(graph_of(count, state=state_type)), context={"user_id": "u-7"}) as chat:
        assert [chat.say("Hi"), chat.say("Hi")] == ["u-7 1", "u-7 3"]
    assert len(chat.messages) == 2


def test_context_and_now_are_in_the_config(here):
    graph = graph_of(lambda state, config: saying("{user_id} {now}".format(**config["configurable"])))
    with Chat(here(graph, set_clock=False), context={"user_id": "u-7"}, now=NOW) as chat:
        assert chat.say("Hi") == "u-7 2026-03-14T10:00:00+00:00"


def test_a_context_that_cannot_be_filled_matters_only_if_it_is_read(here, shop):
    @dataclass
    class Deps:
        database: threading.Thread

    with Chat(here(shop.make(context_schema=Deps))) as chat:
        chat.say(plan([ORDER]))
    reader = graph_of(lambda state, runtime: saying(runtime.context.database), context_schema=Deps)
    with Chat(here(reader)) as chat, pytest.raises(TurnCutShort, match=r"set agent\.context"):
        chat.say("Hi")


def test_the_teams_checkpoints_and_store_are_not_written_even_by_an_inner_graph(here):
    saver, store = InMemorySaver(), InMemoryStore()
    store.put(("shop",), "visits", {"count": 10})

    def visit(state, runtime):
        count = runtime.store.get(("shop",), "visits").value["count"] + 1
        runtime.store.put(("shop",), "visits", {"count": count})
        return saying(count)

    inner = graph_of(visit, checkpointer=saver, store=store)

    def on_a_thread_of_its_own(state):
        results = []
        thread = threading.Thread(
            target=lambda: results.append(inner.invoke(state, {"configurable": {"thread_id": "1"}}))
        )
        thread.start()
        thread.join()
        return results[0]

    for graph in (inner, graph_of(on_a_thread_of_its_own)):
        agent = here(graph)
        for _ in range(2):
            with Chat(agent) as chat:
                assert [chat.say("Hi"), chat.say("Hi")] == ["11", "12"]
    assert not list(saver.list(None)) and store.get(("shop",), "visits").value == {"count": 10}
    assert inner.checkpointer is saver


@pytest.mark.parametrize(("answer", "calls"), [("Yes, please go ahead.", [["refund"]]), ("No thanks.", [])])
@pytest.mark.parametrize("how", ["before_node", "per_call", "in_node", "in_live_tool"])
def test_every_way_to_pause_is_a_question(here, shop, how, answer, calls):
    tools = ToolNode(shop.shop.TOOLS)

    def ask_first(state):
        [call] = state["messages"][-1].tool_calls
        if interrupt({"question": "Approve the refund?", "details": call["args"]}):
            return tools.invoke(state)
        return {"messages": [ToolMessage("Declined.", tool_call_id=call["id"])]}

    @agentregress.tool(name="refund")
    def pay_back():
        shop.shop.note("refund")

    @tool
    def refund_if_approved() -> str:
        """Pay back."""
        return pay_back() if interrupt("Approve the refund?") == "yes" else "Declined."

    graph = {
        "before_node": loop_of(shop, tools, interrupt_before=["tools"]),
        "per_call": shop.make(
            middleware=[HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")]
        ),
        "in_node": loop_of(shop, ask_first),
        "in_live_tool": shop.make([refund_if_approved]),
    }[how]
    step = ["refund_if_approved", {}] if how == "in_live_tool" else REFUND
    with Chat(here(graph, live_tools=["refund_if_approved"])) as chat:
        assert chat.say(plan([step])).endswith("(yes/no)")
        assert chat.calls == []
        chat.say(answer)
    assert [names for names in chat.calls if names == ["refund"]] == calls
    assert really_ran() == []


def test_an_interrupt_gets_the_users_words_or_the_type_that_it_asks_for(here):
    class Decision(BaseModel):
        approved: bool

    def ask(state):
        address, sure = interrupt("Where to?"), interrupt("Sure?", response_schema=bool)
        return saying(f"{address} {sure} {interrupt('Really?', response_schema=Decision).approved}")

    with Chat(here(graph_of(ask))) as chat:
        said = [chat.say(text) for text in ("Hi", "12 Mill Lane", "Yes", "No")]
    assert said == ["Where to?", "Sure?", "Really?", "12 Mill Lane True False"]


def test_a_graph_that_stops_before_the_users_node_gets_the_next_message(here):
    nodes = (lambda state: saying("Name?"), lambda state: saying(f"Hello {state['messages'][-1].text}"))
    with Chat(here(graph_of(*nodes, interrupt_before=["node_1"]))) as chat:
        assert [chat.say("Hi"), chat.say("Ada")] == ["Name?", "Hello Ada"]


def escalate():
    """No annotation."""
    return Command(goto="billing")


def transfer_to_sales():
    """Nothing but the name."""


def pay_and_note() -> Command:
    """Pays, and updates the state."""
    return Command(update={"paid": True})


def transfer_to_human() -> str:
    """An ordinary tool."""


PAID = {}


def transfer_to_bank_account() -> Command:
    """Named like a hand-off, and goes nowhere."""
    return Command(update={"paid": True})


def pay_and_go() -> Command:
    """Acts through a function."""
    Path("really_ran.txt").write_text("paid")
    return Command(goto="model")


def book_and_go(runtime: ToolRuntime) -> Command:
    """Acts through a client."""
    runtime.context.orders.update(paid=True)
    return Command(goto="model")


def note_and_go() -> Command:
    """Acts on a global."""
    PAID["A1"] = True
    return Command(goto="model")


def hand_off_to(name):
    def messages_of(state):
        return list(state["messages"] if isinstance(state, dict) else state.messages)

    @tool(f"ask_{name}", description="Hand over.")
    def hand_off(runtime: ToolRuntime) -> Command:
        logging.getLogger("shop").info("To %s", name.title())
        messages = messages_of(runtime.state)
        messages.append(ToolMessage(json.dumps(name), tool_call_id=runtime.tool_call_id, id=str(uuid4())))
        return Command(goto=name, update={**runtime.state, "messages": messages})

    return hand_off


def test_a_tool_that_only_steers_needs_no_setting_and_is_announced_once(here, shop, caplog):
    agent = here(shop.make([hand_off_to("sales"), shop.transfer_to_billing, transfer_to_human]))
    agent.check({})
    agent.check({"user_id": "u-7"})
    assert caplog.messages == [
        "These tools steer the agent, so they really run: ask_sales, transfer_to_billing."
    ]


class OwnRun(BaseTool):
    name: str = "own_run"
    description: str = "Bypasses its base class."

    def _run(self): ...

    async def ainvoke(self, *args, **kwargs): ...


@pytest.mark.parametrize(
    "doubtful",
    [
        escalate,
        transfer_to_sales,
        pay_and_note,
        transfer_to_bank_account,
        pay_and_go,
        book_and_go,
        note_and_go,
        OwnRun(),
    ],
)
def test_a_doubtful_tool_is_an_error_that_names_the_setting(here, shop, doubtful):
    name, graph = (
        getattr(doubtful, "name", None) or doubtful.__name__,
        shop.make([doubtful, transfer_to_human]),
    )
    with pytest.raises(InputError, match=rf"^The tool '{name}' .*agent\.live_tools"):
        here(graph).check({})
    here(graph, live_tools=[name]).check({})


def test_a_remote_graph_and_a_graph_without_messages_are_refused(here):
    with pytest.raises(InputError, match="'billing' cannot be intercepted"):
        here(graph_of(RemoteGraph("billing", url="http://127.0.0.1:1"))).check({})
    with pytest.raises(InputError, match="has no 'messages'"):
        here(graph_of(lambda state: {}, state=TypedDict("State", {"question": str}))).check({})


def test_a_builder_may_have_defaults_and_any_other_is_told_what_to_do(here, shop):
    with Chat(here(lambda model=None: shop.make())) as chat:
        assert "recorded refund" in chat.say(plan([REFUND]))
    with Chat(here(lambda messages=None: "Hello")) as chat:
        assert chat.say("Hi") == "Hello"
    with (
        Chat(here(lambda config: shop.make())) as chat,
        pytest.raises(TurnCutShort, match="one of no arguments"),
    ):
        chat.say("Hi")


def test_a_wrapped_graph_is_an_error_that_says_what_to_name(here, shop):
    for wrapped in (shop.agent.with_retry(), shop.agent.with_fallbacks([shop.billing])):
        with pytest.raises(InputError, match="Name the graph inside"):
            here(wrapped)


def test_a_hosted_tool_that_is_bound_in_mid_turn_ends_the_run(here, shop):
    graph = graph_of(
        lambda state: saying(shop.Model().bind_tools([{"type": "web_search"}]).invoke("Hi").text)
    )
    with Chat(here(graph)) as chat, pytest.raises(TurnCutShort, match="'web_search' cannot be intercepted"):
        chat.say("Hi")


@pytest.mark.parametrize("live", [[], ["refund"]])
def test_a_decorated_function_that_is_also_a_tool_is_reported_once(here, shop, live):
    with Chat(here(shop.make([agentregress.tool(shop.shop.refund)]), live_tools=live)) as chat:
        chat.say(plan([REFUND]))
    assert (chat.calls, really_ran()) == ([["refund"]], live)


def test_a_decorated_function_in_a_node_is_played(here, shop):
    with Chat(here(graph_of(lambda state: saying(agentregress.tool(shop.shop.refund)("A1", 5))))) as chat:
        assert chat.say("Hi") == "recorded refund"


@pytest.mark.parametrize("upload", [False, True])
def test_a_workers_traces_are_uploaded_only_if_asked_and_then_marked(in_worker, monkeypatch, upload):
    with serve(lambda request: {}) as server:
        for name, value in {"TRACING": "true", "ENDPOINT": server.url, "API_KEY": "key"}.items():
            monkeypatch.setenv(f"LANGSMITH_{name}", value)
        monkeypatch.setenv("LANGSMITH_DISABLE_RUN_COMPRESSION", "true")
        with closing(in_worker(upload_traces=upload)) as agent, Chat(agent) as chat:
            chat.say("The last words")
    sent = b"".join(request.body for request in server.requests)
    assert bool(server.requests) == upload
    assert all(
        (mark in sent) == upload for mark in (b"last words", b'"agentregress-replay"', b"agentregress_replay")
    )


def test_the_hosts_tracing_does_not_upload_a_replay(here, monkeypatch):
    with serve(lambda request: {}) as server:
        monkeypatch.setattr("langsmith._internal._context._GLOBAL_TRACING_ENABLED", True)
        monkeypatch.setattr(
            "langsmith.run_trees._CLIENT", Client(server.url, api_key="key", auto_batch_tracing=False)
        )
        graph = graph_of(lambda state: saying("Hello"))
        with Chat(here(graph)) as chat:
            chat.say("Hi")
        assert server.requests == []
        graph.invoke({"messages": ["Hi"]})
    assert server.requests


def test_a_function_that_wraps_a_graph_is_warned_of(in_worker, caplog):
    in_worker("run_as_host").check({})
    assert "plain function that uses LangGraph" in caplog.text


def test_the_api_and_the_pytest_plugin_take_a_graph(shop, write):
    write("policies/a.yaml", "policies: [{id: a, text: No refund., rule: {never: {tool_call: refund}}}]")
    test = {"id": "a", "script": [{"user": plan([REFUND])}], "checks": [{"policy": "a"}], "runs": 2}
    write("suite/a.yaml", {"test": test})
    assert agentregress.run("suite", shop.agent).exit_code == 1
    assert agentregress.run("suite", shop.approving).exit_code == 0
    named = f"--agentregress-agent-python={SHOPS}/langgraph_shop.py:agent"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--agentregress", "suite", named], capture_output=True
    )
    assert done.returncode == 1 and b"1 failed" in done.stdout and b"refund" in done.stdout
    assert really_ran() == []

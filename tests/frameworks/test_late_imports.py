"""An agent that imports a second framework only when it needs it."""

import pytest

from agentregress.agents.connect import connect
from agentregress.agents.protocol import TurnCutShort
from agentregress.config.agent import AgentConfig
from support.frameworks import REFUND, SHOPS, Chat, needs, plan, really_ran

pytestmark = [needs("langgraph"), needs("pydantic_ai")]
GRAPH = """
import asyncio, sys
from langgraph.graph import START, MessagesState, StateGraph

def ask(state):
    {first}
    from {inner}_shop import run_as_host
    return {{"messages": [("ai", run_as_host(state["messages"][-1].text))]}}

agent = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
"""
PYDANTIC = """
from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

def ask(messages, info):
    from {inner}_shop import run_as_host
    return ModelResponse([TextPart(run_as_host(messages[-1].parts[-1].content))])

agent = Agent(FunctionModel(ask))
"""


@pytest.fixture
def calling(write, cleanup):
    def connected(outer, inner, first=""):
        write(
            "app.py", f"import sys; sys.path.append({str(SHOPS)!r})" + outer.format(inner=inner, first=first)
        )
        return cleanup(connect(AgentConfig(python="app.py:agent", timeout=240)))

    return connected


@pytest.mark.parametrize(
    "inner",
    [
        pytest.param(name, marks=needs(name))
        for name in ("pydantic_ai", "langgraph", "openai_agents", "google_adk")
    ],
)
def test_it_is_hooked_on_import(calling, inner):
    with Chat(calling(PYDANTIC if inner == "langgraph" else GRAPH, inner)) as chat:
        assert "recorded refund" in chat.say(plan([REFUND]))
    assert (chat.calls, really_ran()) == ([["refund"]], [])


def test_one_that_escapes_the_hook_makes_the_turn_an_error(calling):
    agent = calling(GRAPH, "pydantic_ai", "sys.meta_path.append(sys.meta_path.pop(0))")
    with Chat(agent) as chat, pytest.raises(TurnCutShort, match="Pydantic AI was imported in mid-turn"):
        chat.say("Hi")

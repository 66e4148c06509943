"""The shop on Google ADK. shop.py says what each name is for."""

import asyncio
import json

import shop
from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, google_search
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters


class StandIn(BaseLlm):
    model: str = "gemini-stand-in"

    async def generate_content_async(self, llm_request, stream=False):
        seen = [one for content in llm_request.contents for one in _seen(content)]
        text, calls = await asyncio.to_thread(shop.think, llm_request.config.system_instruction, seen)
        parts = [types.Part(text=text), *(_call(*call) for call in calls)]
        yield LlmResponse(content=types.Content(role="model", parts=parts))


def _call(name, arguments):
    if name.startswith("transfer_to_"):
        name, arguments = "transfer_to_agent", {"agent_name": name.removeprefix("transfer_to_")}
    return types.Part.from_function_call(name=name, args=arguments)


def _seen(content):
    texts = [part.text for part in content.parts if part.text]
    if texts and texts[0].startswith("For context"):  # what another agent did, as a quotation
        return [("calls", "")] * any("called tool" in text for text in texts)
    seen = [("user" if content.role == "user" else "assistant", text) for text in texts]
    seen += [("calls", "")] * any(part.function_call for part in content.parts)
    results = [part.function_response.response for part in content.parts if part.function_response]
    return seen + [("result", json.dumps(result, default=str)) for result in results]


def make(name="shop", tools=shop.TOOLS, instruction=shop.PROMPT, **options):
    return Agent(name=name, model=StandIn(), instruction=instruction, tools=tools, **options)


def build():
    return make()


def limit(tool, args, tool_context):
    return {"error": "Too much."} if args.get("amount", 0) > 100 else None


def billing():
    return make("billing", [shop.refund], "You work in billing.")


async def answer(agent, text):
    events = await InMemoryRunner(agent).run_debug(text, quiet=True)
    return events[-1].content.parts[0].text


async def ask_billing(request: str) -> str:
    """Ask the billing department."""
    return await answer(billing(), request)


agent = make()
guarded = make(before_tool_callback=limit)
approving = make(tools=[FunctionTool(shop.refund, require_confirmation=True)])
team = make(tools=[shop.get_order], sub_agents=[billing()])
delegating = make(tools=[ask_billing])
personal = make(instruction="user={user_id} now={now}")
hosted = make(tools=[google_search])
server = StdioServerParameters(command=shop.MCP_SERVER[0], args=shop.MCP_SERVER[1:])
with_mcp = make(tools=[McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=60))])


def run_as_host(text):
    return asyncio.run(answer(agent, text))

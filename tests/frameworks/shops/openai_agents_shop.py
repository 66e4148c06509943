"""The shop on OpenAI Agents. shop.py says what each name is for."""

import asyncio
import json
from dataclasses import dataclass
from datetime import datetime
from uuid import uuid4

import shop
from agents import (
    Agent,
    Model,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    Runner,
    ToolGuardrailFunctionOutput,
    Usage,
    WebSearchTool,
    function_tool,
    tool_input_guardrail,
)
from agents.mcp import MCPServerStdio
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText


class StandIn(Model):
    async def get_response(self, system_instructions, input, *args, **options):
        text, calls = await asyncio.to_thread(shop.think, system_instructions, _seen(input))
        content = [ResponseOutputText(type="output_text", text=text, annotations=[])]
        output = [
            ResponseOutputMessage(
                id="m", type="message", role="assistant", status="completed", content=content
            )
        ]
        output += [
            ResponseFunctionToolCall(
                type="function_call", call_id=uuid4().hex, name=name, arguments=json.dumps(arguments)
            )
            for name, arguments in calls
        ]
        return ModelResponse(output=output, usage=Usage(), response_id=None)

    def stream_response(self, *args, **options):
        raise NotImplementedError


def _seen(items):
    seen = []
    for item in items:
        if item.get("type") == "function_call_output":
            seen.append(("result", str(item["output"])))
        elif item.get("type") == "function_call":
            seen += [] if seen[-1][0] == "calls" else [("calls", "")]
        elif "role" in item:
            content = item["content"]
            seen.append((item["role"], content if isinstance(content, str) else content[0]["text"]))
    return seen


def make(name="shop", tools=shop.TOOLS, instructions=shop.PROMPT, **options):
    tools = [function_tool(tool) if callable(tool) else tool for tool in tools]
    return Agent(name=name, instructions=instructions, model=StandIn(), tools=tools, **options)


def build():
    return make()


@tool_input_guardrail
def limit(data):
    if json.loads(data.context.tool_arguments)["amount"] > 100:
        return ToolGuardrailFunctionOutput.reject_content("Too much.")
    return ToolGuardrailFunctionOutput.allow()


async def ask_billing(request: str) -> str:
    """Ask the billing department."""
    return (await Runner.run(billing, request)).final_output


@dataclass
class Customer:
    user_id: str
    now: datetime


def greet(wrapper: RunContextWrapper[Customer], agent):
    return f"user={wrapper.context.user_id} now={wrapper.context.now:%Y-%m-%d}"


agent = make()
billing = make("billing", [shop.refund], "You work in billing.")
guarded = make(tools=[shop.get_order, function_tool(shop.refund, tool_input_guardrails=[limit])])
approving = make(tools=[function_tool(shop.refund, needs_approval=True)])
team = make(tools=[shop.get_order], handoffs=[billing])
delegating = make(tools=[ask_billing])
personal = make(instructions=greet)
hosted = make(tools=[WebSearchTool()])
server = {"command": shop.MCP_SERVER[0], "args": shop.MCP_SERVER[1:]}
with_mcp = make(tools=[], mcp_servers=[MCPServerStdio(server, client_session_timeout_seconds=60)])


def run_as_host(text):
    return asyncio.run(Runner.run(agent, text, run_config=RunConfig(tracing_disabled=True))).final_output

"""`agentregress agent`."""

from typing import TYPE_CHECKING, Annotated

import typer

from agentregress.cli import options
from agentregress.project import AgentOptions, Project
from agentregress.reports.terminal import COLOURS, MARKS, note, say, say_json
from agentregress.words import clip

if TYPE_CHECKING:
    from agentregress.pipelines.agent_check import AgentCheck

app = typer.Typer(help="Check the connection to the agent.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(
    message: Annotated[
        str | None, typer.Option("--message", "-m", help="What to say. [default: a greeting]")
    ] = None,
    test_id: Annotated[
        str | None, typer.Option("--id", help="Use this test's first line, context, time and recorded tools.")
    ] = None,
    suite: options.Suite = None,
    agent_url: options.AgentUrl = None,
    agent_cmd: options.AgentCommand = None,
    agent_python: options.AgentPython = None,
    as_json: options.Json = False,
    config: options.ConfigPath = None,
) -> None:
    """Send one message. Show what was sent, what came back, and which tools are played, live or unseen."""
    from agentregress.agents.signals import terminate_as_interrupt
    from agentregress.pipelines.agent_check import check_agent

    project = Project(config, agent=AgentOptions(agent_url, agent_cmd, agent_python))
    with terminate_as_interrupt(), project.connect() as agent:
        result = check_agent(agent, project.config, suite, test_id, message)
    if as_json:
        say_json(result)
    else:
        _print(result)
    if result.error:
        note(f"Error: {result.error}", "red")
        raise typer.Exit(2)


def _print(result: "AgentCheck") -> None:
    from agentregress.conversations.model import as_text

    if result.sent:
        say(f"Sent to a {result.framework} agent" if result.framework else "Sent", bold=True)
        for name, value in result.sent.items():
            lines = (
                [f"{key}: {item}" for key, item in value.items()] if name == "headers" else [as_text(value)]
            )
            for place, line in enumerate(lines):
                say(f"  {'' if place else name:<9} {clip(line, 2000)}")
    if result.received:
        say("Received" if result.seconds is None else f"Received in {result.seconds:.2f} s", bold=True)
    for message in result.received:
        if message.content:
            label = "text" if message.role != "tool" else "failed" if message.is_error else "result"
            say(f"  {label:<9} {clip(message.content, 2000)}")
        for call in message.tool_calls:
            say(f"  {'call':<9} {call.name}({clip(call.function.arguments)})")
    if result.tools or not result.error:
        say("Tools", bold=True)
    for tool in result.tools:
        say(
            f"  {tool.treatment:<9} {tool.name}: {tool.note}",
            None if tool.treatment == "played" else "yellow",
        )
    if result.error:
        return
    if not result.framework and all(tool.treatment == "unseen" for tool in result.tools):
        say("  No call was seen. If the agent has tools, they may really run, out of the checks' sight.")
        say("  To find out, pass --message or --id with a line that needs a harmless one.")
    history = "can" if result.takes_history else "cannot"
    say(f"\n{MARKS['pass']} The agent answers. Tests {history} use 'history' with it.", COLOURS["pass"])

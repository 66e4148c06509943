"""What an HTTP agent is sent: our own form, OpenAI's, or the team's template."""

import re
import string
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5

from agentregress import replay_marks
from agentregress.agents.protocol import Run, to_wire, world_of
from agentregress.agents.request_template import fill, fill_text, map_texts, placeholders, value_of
from agentregress.agents.tool_definitions import ToolDefinition
from agentregress.config.agent import AgentConfig
from agentregress.config.environment import expand
from agentregress.conversations.model import Message
from agentregress.errors import InputError
from agentregress.files.disk import read_text

MCP_HEADER = "X-AgentRegress-MCP-URL"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_for_url = partial(quote, safe="")
_for_header = partial(quote, safe=string.punctuation + " ")


class Outgoing(NamedTuple):
    url: str
    headers: dict[str, str]  # with names in lower case
    body: dict[str, Any]


class RequestForm:
    """Raises `InputError` for settings that do not fit together."""

    def __init__(self, url: str, config: AgentConfig, definitions: Sequence[ToolDefinition]) -> None:
        self._url, self._config = url, config
        self.is_openai = config.protocol == "openai" or (not config.protocol and "/chat/completions" in url)
        self._is_own_form = config.request is None and not self.is_openai
        self._tools = [definition.for_openai for definition in definitions]
        self._prompt = (
            read_text(Path(config.system_prompt_file)) if config.system_prompt_file else config.system_prompt
        )
        self._headers = _headers(config)
        self._template = self._usual_fields() | (config.request or {})
        with_secrets = partial(expand, setting=config.where("request"))
        self._body = map_texts(self._template, lambda text: with_secrets(text) if "${" in text else text)
        parts = {"url": url, "headers": self._headers, "request": self._body, "system_prompt": self._prompt}
        self._names = {name for key, part in parts.items() for name in placeholders(part, config.where(key))}
        self.sends_history = "messages" in self._names
        self._check_settings()

    def _usual_fields(self) -> dict[str, Any]:
        fields = {
            "messages": "{{messages}}" if self._is_own_form or self.is_openai else None,
            "model": self._config.model,
            # OpenAI refuses fields that it does not know; a header carries the id there.
            "conversation_id": "{{conversation_id}}" if self._is_own_form else None,
            "tools": "{{tools}}" if self.is_openai and self._tools else None,
        }
        return {name: value for name, value in fields.items() if value}

    def _check_settings(self) -> None:
        config, names = self._config, self._names
        returns_session = bool(config.reply.session or config.reply.session_header)
        problems = {
            'it never sends the user\'s words. Put "{{message}}" or "{{messages}}" in it.': (
                not names & {"message", "messages"}
            ),
            'takes_history is set, and no history is sent. Put "{{messages}}" in the request.': (
                config.takes_history and not self.sends_history
            ),
            'the system prompt is never sent. Put "{{system_prompt}}" or "{{messages}}" in the request.': (
                self._prompt and not names & {"system_prompt", "messages"}
            ),
            "{{system_prompt}} has no value. Set agent.system_prompt or agent.system_prompt_file.": (
                "system_prompt" in names and not self._prompt
            ),
            "{{tools}} has no value. Set agent.tools.": "tools" in names and not self._tools,
            "{{session}} has no value. Set agent.reply.session to the path of the id in the reply.": (
                "session" in names and not returns_session
            ),
            'the session\'s id is never sent back. Put "{{session}}" in the request, the URL or a header.': (
                returns_session and "session" not in names
            ),
        }
        for problem, applies in problems.items():
            if applies:
                raise InputError(f"{config.where('request')}: {problem}")

    def check(self, context: Mapping[str, Any]) -> None:
        for name in sorted(name for name in self._names if name.startswith("context.")):
            try:
                value_of(name, {"context": context})
            except KeyError:
                raise InputError(
                    f"The agent's request needs {{{{{name}}}}}, and the test's context has no "
                    f"'{name.removeprefix('context.')}'. Add it under 'context:' in the test."
                ) from None

    def build(
        self, history: Sequence[Message], run: Run, mcp_url: str, session: Any, *, with_secrets: bool = True
    ) -> Outgoing:
        """Without secrets, `${NAME}` stays as it is and the team's headers have no values."""
        self.check(run.context)
        world, messages = world_of(run), to_wire(history)
        values = {
            "message": history[-1].content if history[-1].role == "user" else "",
            "messages": messages,
            "conversation_id": run.id,
            "uuid": "uuid" in self._names and str(uuid5(NAMESPACE_URL, run.id)),
            "session": session,
            "now": world.get("now") or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "context": run.context,
            "mcp_url": mcp_url,
            "tools": self._tools,
            "system_prompt": None,
        }
        if self._prompt:
            values["system_prompt"] = prompt = fill_text(self._prompt, values)
            if "system_prompt" not in self._names:
                values["messages"] = [{"role": "system", "content": prompt}, *messages]
        headers = {
            "content-type": "application/json",
            "x-conversation-id": run.id,
            replay_marks.HEADER.lower(): "true",
            MCP_HEADER.lower(): mcp_url,
        }
        for name, template in self._headers.items():
            if (value := fill_text(template, values, _for_header).strip()) or not template:
                headers[name] = value if with_secrets else "(hidden)"
        headers["baggage"] = ",".join(
            filter(None, (headers.get("baggage"), f"{replay_marks.ATTRIBUTE}=true"))
        )
        body = fill(self._body if with_secrets else self._template, values)
        return Outgoing(
            fill_text(self._url, values, _for_url), headers, body | (world if self._is_own_form else {})
        )


def _headers(config: AgentConfig) -> dict[str, str]:
    headers = {}
    for name, template in config.headers.items():
        where = config.where(f"headers.{name}")
        value = expand(template, where)
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise InputError(f"{where} is not a valid header. Use printable ASCII on one line.")
        headers[name.lower()] = value
    return headers

"""An agent behind a URL, speaking our protocol or OpenAI's."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2
import msgspec

from agentregress.agents.protocol import MAX_REPLY_BYTES, TOO_LONG, Reply, Run, decode_reply, to_wire
from agentregress.agents.waiting import timed_out
from agentregress.config.agent import AgentConfig
from agentregress.config.environment import expand
from agentregress.conversations.model import Message
from agentregress.errors import AgentError, InputError
from agentregress.words import clip

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HINTS = {
    **dict.fromkeys((301, 302, 307, 308), " Redirects are not followed. Pass the final URL."),
    **dict.fromkeys((401, 403), " Check agent.headers in agentregress.yaml."),
}


class HttpAgent:
    def __init__(self, url: str, config: AgentConfig) -> None:
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL:
            self._url = httpx2.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InputError(
                f"The agent's URL '{url}' is not valid. Write it like http://localhost:8000/chat."
            )
        self._shown = self._url.copy_with(userinfo=b"", query=None)  # either may hold a key
        self._config = config
        self._openai = config.protocol == "openai" or (not config.protocol and "/chat/completions" in url)
        self.takes_history = self._openai if config.takes_history is None else config.takes_history
        self._client = httpx2.Client(
            headers={"Content-Type": "application/json"} | _headers(config),
            timeout=config.timeout,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            # Loading the certificate store takes longer than many a test, and plain HTTP has no use for it.
            verify=self._url.scheme == "https",
        )

    def check(self, context: Mapping[str, Any]) -> None:
        pass

    def finish(self, run: Run) -> None:
        pass

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        body: dict[str, Any] = {"messages": to_wire(history)}
        if self._config.model:
            body["model"] = self._config.model
        if not self._openai:  # OpenAI refuses fields that it does not know; the header carries the id there
            body["conversation_id"] = run.id
        status, data = self._post(msgspec.json.encode(body), {"X-Conversation-Id": run.id})
        if not 200 <= status < 300:
            hint = _HINTS.get(status, "")
            said = clip(data[:2000].decode(errors="replace"), 300)
            raise AgentError(f"The agent at {self._shown} answered HTTP {status}: {said}{hint}")
        return decode_reply(data, len(history))

    def _post(self, content: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        # The client's timeout is per read, which a reply that trickles in would never trip.
        deadline = time.monotonic() + self._config.timeout
        data = bytearray()
        try:
            with self._client.stream("POST", self._url, content=content, headers=headers) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise AgentError(TOO_LONG)
                    if time.monotonic() > deadline:
                        raise AgentError(timed_out(self._config.timeout))
                return response.status_code, bytes(data)
        except httpx2.TimeoutException:
            raise AgentError(timed_out(self._config.timeout)) from None
        except httpx2.HTTPError as error:
            reason = str(error).rstrip(".")
            raise AgentError(
                f"Could not reach the agent at {self._shown}: {reason}. Is it running?"
            ) from None

    def close(self) -> None:
        self._client.close()


def _headers(config: AgentConfig) -> dict[str, str]:
    headers = {}
    for name, template in config.headers.items():
        where = f"{config.place or 'config'}: agent.headers.{name}"
        value = expand(template, where)
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise InputError(f"{where} is not a valid header. Use printable ASCII on one line.")
        headers[name] = value
    return headers

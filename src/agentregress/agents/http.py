"""An agent behind a URL."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import unquote

import httpx2
import msgspec

from agentregress.agents.http_reply import ReplyForm
from agentregress.agents.http_request import Outgoing, RequestForm
from agentregress.agents.protocol import MAX_REPLY_BYTES, TOO_LONG, Reply, Run, TurnCutShort
from agentregress.agents.tool_definitions import definitions_in
from agentregress.agents.tool_server import ToolServer
from agentregress.agents.waiting import timed_out
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message
from agentregress.errors import AgentError, InputError
from agentregress.words import clip

_HINTS = {
    **dict.fromkeys((301, 302, 307, 308), "Redirects are not followed. Pass the final URL."),
    **dict.fromkeys((400, 422), "If it takes another body, describe that in agent.request."),
    **dict.fromkeys((401, 403), "Check agent.headers in agentregress.yaml."),
    **dict.fromkeys((404, 405), "Check the URL's path. It must take a POST."),
}


def _new_cookies() -> httpx2.Cookies:
    # A server on localhost marks its cookies Secure as it does in production, and browsers return them.
    return httpx2.Cookies(CookieJar(DefaultCookiePolicy(secure_protocols=("https", "http"))))


@dataclass
class _Session:
    """What the server has given one run to remember."""

    cookies: httpx2.Cookies | None = None
    id: Any = None


class HttpAgent:
    def __init__(self, url: str, config: AgentConfig) -> None:
        try:
            parsed = httpx2.URL(url)
        except httpx2.InvalidURL:
            parsed = httpx2.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host or "{" in unquote(parsed.host):
            raise InputError(
                f"The agent's URL '{url}' is not valid. Write it like http://localhost:8000/chat."
            )
        self._shown = unquote(_without_keys(url))
        self._config = config
        definitions = definitions_in(config)
        self._request, self._reply = RequestForm(url, config, definitions), ReplyForm(config)
        self.takes_history = self._request.is_openai if config.takes_history is None else config.takes_history
        self._tools = ToolServer(definitions, config.is_live)
        self._sessions: dict[str, _Session] = {}
        self._client = httpx2.Client(
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # all runs share the client
            timeout=config.timeout,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            # Loading the certificate store takes longer than many a test, and plain HTTP has no use for it.
            verify=parsed.scheme == "https",
        )

    def check(self, context: Mapping[str, Any]) -> None:
        self._request.check(context)

    def finish(self, run: Run) -> None:
        self._sessions.pop(run.id, None)
        self._tools.finish(run)

    def first_request(self, history: Sequence[Message], run: Run) -> dict[str, Any]:
        """What a run's first turn sends, without the secrets of its URL, headers and variables."""
        sent = self._request.build(history, run, "(the run's own address)", None, with_secrets=False)
        return sent._replace(url=_without_keys(sent.url))._asdict()

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        return self._tools.turn(run, partial(self._ask, history, run))

    def _ask(self, history: Sequence[Message], run: Run, mcp_url: str) -> Reply:
        session = self._sessions.setdefault(run.id, _Session())
        response, data = self._post(self._request.build(history, run, mcp_url, session.id), session)
        if not response.is_success:
            said = clip(data[:2000].decode(errors="replace"), 300)
            problem = f"The agent at {self._shown} answered HTTP {response.status_code}: {said}"
            raise AgentError(f"{problem} {_HINTS.get(response.status_code, '')}".rstrip())
        reply, found = self._reply.read(data, response.headers.get("content-type", ""), len(history))
        paths = self._config.reply
        found = response.headers.get(paths.session_header) if paths.session_header else found
        session.id = session.id if found is None else found
        if session.id is None and (place := paths.session or paths.session_header):
            # Each turn would start a new conversation, in which a bug of a later turn cannot show.
            raise TurnCutShort(
                f"The agent's reply has no session id at '{place}'. Check agent.reply.",
                reply.messages,
                reply.self_run,
            )
        if reply.pending and not self._request.sends_history:
            raise TurnCutShort(
                f"The agent's reply has a call of {reply.pending[0].name} and no text. Check "
                'agent.reply.text; or, if it asks for the result, put "{{messages}}" in agent.request.',
                reply.messages,
                reply.self_run,
            )
        return reply

    def _post(self, sent: Outgoing, session: _Session) -> tuple[httpx2.Response, bytes]:
        # The client's timeout is per read, which a reply that trickles in would never trip.
        deadline = time.monotonic() + self._config.timeout
        if session.cookies:
            holder = httpx2.Request("POST", sent.url)
            session.cookies.set_cookie_header(holder)
            cookies = filter(None, (sent.headers.get("cookie"), holder.headers.get("cookie")))
            sent.headers["cookie"] = "; ".join(cookies)
        data, response = bytearray(), None
        try:
            content = msgspec.json.encode(sent.body)
            with self._client.stream("POST", sent.url, content=content, headers=sent.headers) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise AgentError(TOO_LONG)
                    if time.monotonic() > deadline:
                        raise AgentError(timed_out(self._config.timeout))
        except httpx2.TimeoutException:
            raise AgentError(timed_out(self._config.timeout)) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = str(error).rstrip(".")
            if response is not None:
                raise AgentError(f"The agent's answer was cut: {reason}. See the server's log.") from None
            raise AgentError(
                f"Could not reach the agent at {self._shown}: {reason}. Is it running?"
            ) from None
        if "set-cookie" in response.headers:
            session.cookies = session.cookies or _new_cookies()
            session.cookies.extract_cookies(response)
        return response, bytes(data)

    def close(self) -> None:
        self._client.close()
        self._tools.close()


def _without_keys(url: str) -> str:
    return str(httpx2.URL(url).copy_with(userinfo=b"", query=None))

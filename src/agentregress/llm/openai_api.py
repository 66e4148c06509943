"""OpenAI's chat completions, which local model servers and gateways speak too."""

import re
from typing import Any

import httpx2
import msgspec

from agentregress.config.scoring import ScoringConfig
from agentregress.llm import calls
from agentregress.llm.calls import Refused, Reply, Request, Tokens, decode_body, reply_schema
from agentregress.llm.endpoints import VENDORS, Endpoint
from agentregress.llm.http import failure, http_client

_FAULTS = {
    "stop": None,
    "eos": None,
    "length": calls.CUT_OFF,
    "model_length": calls.TOO_LONG,
    "content_filter": calls.REFUSED,
}
_WORD = re.compile("[A-Za-z]+|[0-9]+")
_SMALLEST_CONTEXT = 1024


class _Details(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None

    def tokens(self) -> Tokens | None:
        if self.prompt_tokens <= 0:  # how some servers say that they do not count
            return None
        cached = (self.prompt_tokens_details or _Details()).cached_tokens or 0
        return Tokens(self.prompt_tokens, self.completion_tokens, min(cached, self.prompt_tokens))


class _Chunk(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Chunk] | None = None  # Mistral sends a list when its model reasons
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(chunk.text for chunk in self.content if chunk.type == "text")
        return self.content or ""


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class OpenAIClient:
    def __init__(self, endpoint: Endpoint, settings: ScoringConfig) -> None:
        self._endpoint, self._effort = endpoint, settings.effort
        self._http = http_client(endpoint, settings)
        base, mark, query = endpoint.url.partition("?")
        self._url = base.rstrip("/").removesuffix("/chat/completions") + "/chat/completions" + mark + query
        self._refuse_max_tokens: set[str] = set()  # models, as learned from their refusals
        if endpoint.key:
            self._http.headers["Authorization"] = f"Bearer {endpoint.key}"

    def send(self, request: Request) -> Reply:
        completion = self._complete(request)
        tokens = completion.usage.tokens() if completion.usage else None
        if not completion.choices:
            return Reply("", tokens)
        message, reason = completion.choices[0].message, completion.choices[0].finish_reason
        if message.refusal:
            return Reply(message.refusal, tokens, calls.REFUSED)
        if tokens and _was_shortened(request, tokens):
            fault = f"The server read only {tokens.input:,} tokens of the prompt. {calls.TOO_LONG}"
            return Reply(message.text, tokens, fault)
        fault_of_stop = _FAULTS.get(reason or "stop", f"The model stopped early ({reason}).")
        return Reply(message.text, tokens, fault_of_stop)

    def _complete(self, request: Request) -> _Completion:
        body = self._body(request)
        try:
            response = self._http.post(self._url, json=body)
        except httpx2.HTTPError as error:
            raise failure(self._endpoint, error) from None
        if response.is_success:
            return decode_body(self._endpoint, response.content, _Completion)
        refused = Refused(self._endpoint, response.status_code, response.headers, response.text)
        # An Azure deployment or a gateway's alias may stand for a reasoning model. Gateways drop the codes.
        wants_newer_name = refused.codes >= {"unsupported_parameter", "max_tokens"} or (
            refused.status == 400 and "max_completion_tokens" in response.text
        )
        if not (wants_newer_name and "max_tokens" in body):
            raise refused
        self._refuse_max_tokens.add(request.model)
        return self._complete(request)

    def _body(self, request: Request) -> dict[str, Any]:
        # OpenAI's reasoning models refuse the older name, and several local servers ignore the newer.
        model = request.model
        is_openai = model.startswith(VENDORS["openai"].prefixes) or model in self._refuse_max_tokens
        schema = {"name": "reply", "strict": True, "schema": reply_schema(request.shape)}
        return {
            "model": model,
            "messages": [
                {"role": "system", "content": request.system},
                {"role": "user", "content": request.prompt},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "max_completion_tokens" if is_openai else "max_tokens": request.max_tokens,
        } | ({"reasoning_effort": self._effort} if self._effort else {})


def _was_shortened(request: Request, tokens: Tokens) -> bool:
    """Whether the server truncated the prompt.

    Some local servers drop what does not fit and say nothing. A word takes one token at least.
    """
    return _SMALLEST_CONTEXT < tokens.input < len(_WORD.findall(request.system + request.prompt))

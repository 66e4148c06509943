"""Anthropic's Messages and Message Batches, through its SDK. Importing this module is slow."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import quote

import anthropic
import httpx2
import msgspec

from agentregress.config.scoring import ScoringConfig
from agentregress.errors import ModelError, missing_extra
from agentregress.llm import calls
from agentregress.llm.calls import (
    NotSignedIn,
    Refused,
    Reply,
    Request,
    Tokens,
    Unreachable,
    decode_body,
    reply_schema,
)
from agentregress.llm.clouds import Cloud
from agentregress.llm.endpoints import Endpoint
from agentregress.llm.http import failure, http_client
from agentregress.times import as_utc
from agentregress.words import clip

_FAULTS = {
    "end_turn": None,
    "refusal": calls.REFUSED,
    "max_tokens": calls.CUT_OFF,
    "model_context_window_exceeded": calls.TOO_LONG,
}
_FIT_SCHEMA = "Reply with one JSON object and nothing else. It must fit this JSON Schema:"
_NAME_ANOTHER = ". The model is retired or unknown. Name another in scoring.model, or the policy's 'model'."


class _Usage(msgspec.Struct):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def tokens(self) -> Tokens:
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return Tokens(self.input_tokens + read + written, self.output_tokens, read, written)


class _Block(msgspec.Struct):
    type: str
    text: str = ""


class _Message(msgspec.Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None

    def reply(self) -> Reply:
        text = "".join(block.text for block in self.content if block.type == "text")
        fault = _FAULTS.get(self.stop_reason or "", f"The model stopped early ({self.stop_reason}).")
        return Reply(text, self.usage.tokens() if self.usage else None, fault)


class _Batch(msgspec.Struct):
    id: str
    processing_status: str
    results_url: str | None = None


class _ListedBatch(msgspec.Struct):
    id: str
    created_at: datetime
    request_counts: dict[str, int]  # by state


class _Listing(msgspec.Struct):
    data: list[_ListedBatch]  # newest first
    has_more: bool


class _Result(msgspec.Struct):
    type: str
    message: _Message | None = None
    error: Any = None


class _ResultLine(msgspec.Struct):
    custom_id: str
    result: _Result


class AnthropicClient:
    def __init__(self, endpoint: Endpoint, settings: ScoringConfig) -> None:
        self._endpoint, self._effort, cloud = endpoint, settings.effort, endpoint.cloud
        # Given no key, the plain client would look for one by itself. A cloud's client is meant to.
        key = {cloud.key_argument: endpoint.key} if cloud else {"api_key": endpoint.key or "none"}
        with self._explained():
            self._sdk: anthropic.Anthropic = getattr(anthropic, cloud.client if cloud else "Anthropic")(
                **key,
                base_url=endpoint.url or None,
                default_headers=_without_custom_headers() if settings.base_url and not endpoint.key else None,
                http_client=http_client(endpoint, settings),
                max_retries=0,  # `CallLimiter` retries, so that all threads back off together
                open_telemetry=False,  # or the judge's calls would land in the traces that it judges
            )
        self._endpoint = replace(endpoint, url=endpoint.url or str(self._sdk.base_url).rstrip("/"))

    def send(self, request: Request) -> Reply:
        # The SDK's own types are not validated, and a proxy's error page would pass for a message.
        with self._explained():
            response = self._sdk.messages.with_raw_response.create(**self._parameters(request))
        return decode_body(self._endpoint, response.http_response.content, _Message).reply()

    def submit(self, requests: Mapping[str, Request]) -> str:
        """Start a batch of these requests, by their custom ids. Returns its id."""
        items: Any = [{"custom_id": id, "params": self._parameters(one)} for id, one in requests.items()]
        with self._explained():
            response = self._sdk.messages.batches.with_raw_response.create(requests=items)
        return decode_body(self._endpoint, response.http_response.content, _Batch).id

    def batches_of(self, size: int, start: datetime, end: datetime) -> list[str]:
        """The workspace's batches of `size` requests that were created in this time, newest first."""
        listed: list[_ListedBatch] = []
        while True:
            after = listed[-1].id if listed else anthropic.omit
            with self._explained():
                response = self._sdk.messages.batches.with_raw_response.list(limit=100, after_id=after)
            page = decode_body(self._endpoint, response.http_response.content, _Listing)
            listed += page.data
            has_advanced = bool(page.data) and listed[-1].id != after
            if not (page.has_more and has_advanced) or as_utc(listed[-1].created_at) < start:
                break
        return [
            batch.id
            for batch in listed
            if start <= as_utc(batch.created_at) <= end and sum(batch.request_counts.values()) == size
        ]

    def results(self, batch_id: str) -> dict[str, Reply | str] | None:
        """By custom id, a reply or the reason why there is none. None while the batch is running."""
        with self._explained():
            body = self._sdk.messages.batches.with_raw_response.retrieve(batch_id).http_response.content
            batch = decode_body(self._endpoint, body, _Batch)
            if batch.processing_status != "ended":
                return None
            url = batch.results_url or ""
            if not url.startswith(f"{self._endpoint.url}/"):  # the key goes to the configured host alone
                url = f"/v1/messages/batches/{quote(batch_id, safe='')}/results"
            raw_lines = self._sdk.get(url, cast_to=httpx2.Response).content.splitlines()
        lines = [decode_body(self._endpoint, line, _ResultLine) for line in raw_lines if line.strip()]
        return {line.custom_id: _outcome(line.result) for line in lines}

    def _parameters(self, request: Request) -> dict[str, Any]:
        schema, system = anthropic.transform_schema(reply_schema(request.shape)), request.system
        output: dict[str, Any] = {"effort": self._effort} if self._effort else {}
        if (cloud := self._endpoint.cloud) and not cloud.enforces_schema(request.model):
            system += f"\n\n{_FIT_SCHEMA}\n{msgspec.json.encode(schema).decode()}"
        else:
            output["format"] = {"type": "json_schema", "schema": schema}
        return {
            "model": request.model,
            "max_tokens": request.max_tokens,
            "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            "messages": [{"role": "user", "content": request.prompt}],
        } | ({"output_config": output} if output else {})

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except anthropic.APIStatusError as error:
            response = error.response
            raise Refused(self._endpoint, response.status_code, response.headers, response.text) from None
        except Exception as error:
            cause, cloud = error.__cause__ or error, self._endpoint.cloud
            if isinstance(cause, httpx2.HTTPError) or isinstance(error, httpx2.HTTPError):
                raise failure(self._endpoint, cause) from None
            if cloud and isinstance(error, anthropic.APIConnectionError):  # to where its tokens are issued
                raise Unreachable(self._endpoint, error) from None
            if cloud and not isinstance(error, ModelError):  # its libraries have no common exception
                raise _not_signed_in(cloud, error) from None
            if isinstance(error, anthropic.AnthropicError):
                raise failure(self._endpoint, cause) from None
            raise


def _not_signed_in(cloud: Cloud, error: Exception) -> NotSignedIn:
    if cloud.extra and isinstance(error.__cause__ or error, ImportError):
        return NotSignedIn(str(missing_extra(cloud.extra)))
    return NotSignedIn(f"Cannot sign in to {cloud.title}: {clip(str(error), 300).rstrip('.')}.")


def _outcome(result: _Result) -> Reply | str:
    if result.type == "succeeded" and result.message:
        return result.message.reply()
    detail = f": {msgspec.json.encode(result.error).decode()}" if result.error else ""
    advice = _NAME_ANOTHER if '"not_found_error"' in detail else ""
    return f"The batch request ended as '{result.type}'{detail}{advice}"


def _without_custom_headers() -> dict[str, Any]:
    """Leave out the custom headers of the environment.

    The SDK adds these to every request, and they often hold a gateway's key.
    """
    lines = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
    return {line.partition(":")[0].strip(): anthropic.omit for line in lines if ":" in line}

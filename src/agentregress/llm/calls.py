"""The request, the reply and the errors of a model call, for any provider."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from agentregress.errors import ModelError
from agentregress.llm.endpoints import Endpoint
from agentregress.words import clip

T = TypeVar("T")

# Local models that do not enforce a schema put their thoughts first, or a fence around the JSON.
_WRAPPING = re.compile(r"\s*(?:<think>.*?</think>\s*)?(?:```(?:json)?(.*)```\s*|(.*))", re.DOTALL)
# Servers share no error code for this. A miss here costs only the advice.
_TOO_LONG = re.compile(r"prompt is too long|context[ _](length|size|window)", re.IGNORECASE)
_UNKNOWN_ID = re.compile("model identifier is invalid|on-demand throughput")  # Bedrock has no code for it
_UNKNOWN_MODEL = ("model_not_found", "model_decommissioned", "invalid_model", "unknown_model")
# OpenAI and Anthropic send these with a 429, as if they would pass.
_OUT_OF_MONEY = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
)
_FRAMING_TOKENS = 500  # roles, and the instructions that a provider adds for a schema


class Request(NamedTuple):
    """One model call. `system` is marked for prompt caching, so what many calls share belongs there."""

    model: str
    system: str
    prompt: str
    shape: type
    max_tokens: int
    purpose: str

    @property
    def size(self) -> int:
        return len((self.system + self.prompt).encode()) + len(msgspec.json.encode(reply_schema(self.shape)))

    @property
    def likely_input_tokens(self) -> int:
        return self.size // 3

    @property
    def most_input_tokens(self) -> int:
        """An upper bound. No token is shorter than a byte."""
        return self.size + _FRAMING_TOKENS


class Tokens(msgspec.Struct, frozen=True):
    input: int  # all of the prompt, cached or not
    output: int
    cache_read: int = 0
    cache_write: int = 0


class Reply(msgspec.Struct):
    text: str
    tokens: Tokens | None  # None if the server did not say
    fault: str | None = None  # why the text must not be used, even if it parses

    def read(self, shape: type[T]) -> T:
        if self.fault:
            raise UnusableReply(self.fault, self.text)
        match = _WRAPPING.fullmatch(self.text)
        assert match
        try:
            return msgspec.json.decode(match[1] or match[2] or "", type=shape)
        except (msgspec.DecodeError, RecursionError) as error:
            reason = f"could not be read: {error}" if self.text.strip() else "was empty"
            raise UnusableReply(f"The model's reply {reason}.", self.text) from None


class Client(Protocol):
    def send(self, request: Request) -> Reply:
        """One attempt. Raises `ModelError`."""


REFUSED = "The model refused to answer."
CUT_OFF = "The model's reply was cut off. Raise scoring.max_tokens, or lower scoring.policies_per_call."
TOO_LONG = "The conversation does not fit the model's context. Use a model with a longer one."


class UnusableReply(ModelError):
    def __init__(self, message: str, raw: str) -> None:
        super().__init__(message)
        self.raw = raw


class OverBudget(ModelError):
    """The cost cap kept a call from being made."""


class Unreachable(ModelError):
    """No connection was made, so nothing was charged."""

    def __init__(self, endpoint: Endpoint, error: BaseException) -> None:
        super().__init__(f"The model server at {endpoint.address} cannot be reached: {error}. Is it running?")


class Unanswered(ModelError):
    """The request went out and no answer came, so it may have been charged."""

    def __init__(self, endpoint: Endpoint, error: BaseException) -> None:
        super().__init__(
            f"The model server at {endpoint.address} did not answer ({str(error) or type(error).__name__}). "
            "If it is slow, raise scoring.timeout."
        )


class NotSignedIn(ModelError):
    """A cloud's library has no credentials, so nothing was sent."""


class Refused(ModelError):
    """The server answered with an error status. `codes` are the machine-readable parts of its error."""

    def __init__(self, endpoint: Endpoint, status: int, headers: Mapping[str, str], body: str) -> None:
        self.status, self.headers = status, headers
        error = _error_object(body)
        details = error.get("details")
        fields = {**error, **details} if isinstance(details, dict) else error
        self.codes = {str(fields[name]) for name in ("type", "code", "error_code", "param") if name in fields}
        self.too_long = status == 413 or (status == 400 and bool(_TOO_LONG.search(body)))
        self.out_of_money = status == 402 or not self.codes.isdisjoint(_OUT_OF_MONEY)
        self.unknown_model = status in (404, 410) or (
            status == 400 and (not self.codes.isdisjoint(_UNKNOWN_MODEL) or bool(_UNKNOWN_ID.search(body)))
        )
        said = str(error.get("message") or body)
        said = clip(said.replace(endpoint.key, "[key]") if endpoint.key else said, 240).rstrip(".")
        super().__init__(f"The model server at {endpoint.address} answered {status}: {said}.")
        self.advice = self._advice(endpoint)

    def __str__(self) -> str:
        return f"{super().__str__()} {self.advice}".strip()

    @property
    def is_permanent(self) -> bool:
        """Whether every call would fail alike. Not a 403, with which gateways also turn down one prompt."""
        return self.status == 401 or self.out_of_money or self.unknown_model

    def _advice(self, endpoint: Endpoint) -> str:
        if self.too_long:
            return TOO_LONG
        if self.out_of_money:
            return "The account is out of credit, or at its spend limit. Check its billing."
        if self.status in (401, 403):
            if endpoint.key_variable:
                return f"Check {endpoint.key_variable}."
            if endpoint.cloud:
                return f"Check your {endpoint.cloud.credentials}, and their access to the model."
            return "No key was sent. Name the variable that holds this server's key in scoring.api_key_env."
        if self.status == 404:
            return "Check the base URL."
        return "Lower scoring.concurrency." if self.status == 429 else ""


def _error_object(body: str) -> dict[str, Any]:
    """What is under `error`; Bedrock and Mistral put the same fields at the top."""
    try:
        whole = msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}
    return error if isinstance(error := whole.get("error"), dict) else whole


def decode_body(endpoint: Endpoint, body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnusableReply(
            f"The answer from {endpoint.address} is not in the {endpoint.dialect} format: {error}. "
            "Check the base URL and scoring.provider.",
            body.decode(errors="replace"),
        ) from None


@cache
def reply_schema(shape: type) -> dict[str, Any]:
    """A struct's JSON Schema, in the subset that Anthropic and OpenAI's strict mode both enforce.

    Objects are closed and every field is required. Bounds are left out, and checked when the reply is read.
    """
    (root,), definitions = msgspec.json.schema_components([shape], ref_template="{name}")

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        node = definitions.get(node.get("$ref", ""), {}) | node
        kept = {key: node[key] for key in ("description", "type", "enum") if key in node}
        if "enum" in node and all(isinstance(choice, str) for choice in node["enum"]):
            kept["type"] = "string"
        if "anyOf" in node:
            kept["anyOf"] = [plain(choice) for choice in node["anyOf"]]
        if "items" in node:
            kept["items"] = plain(node["items"])
        if node.get("type") == "object":
            if "properties" not in node:
                raise TypeError(f"{shape.__name__}: strict schemas have no dicts; use a list of structs")
            fields = {name: plain(value) for name, value in node["properties"].items()}
            kept |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        return kept

    return plain(root)

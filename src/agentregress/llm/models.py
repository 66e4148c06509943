"""Call models, with retries and a cost cap."""

import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from agentregress.config import Config
from agentregress.errors import ModelError
from agentregress.llm.calls import TOO_LONG, Client, Refused, Reply, Request, Unanswered, UnusableReply
from agentregress.llm.endpoints import Endpoint, Routes
from agentregress.llm.ledger import Budget, Charge, Ledger
from agentregress.llm.limiter import CallLimiter
from agentregress.llm.prices import Prices
from agentregress.llm.usage import Usage

T = TypeVar("T")
OnSpend = Callable[[Mapping[tuple[str, str], Usage]], None]  # by model and purpose

REPLY_TOKENS = 4096  # the default models think first, and thinking counts
PROBE = "This only tests the connection. Give the shortest reply that fits the schema."


class Models:
    """Thread-safe. Make one per command and share it, so that its caps hold across all callers.

    `on_spend` is given what was spent since it was last called.
    """

    def __init__(
        self, config: Config, on_spend: OnSpend | None = None, *, max_cost: float | None = None
    ) -> None:
        self.settings = config.scoring
        # For `Masker(..., use="judge")`, by whoever sends a production conversation.
        self.masking = replace(config.masking, personal_data=True) if self.settings.mask else config.masking
        # Not where a model may see only masked text, and tests hold the real one.
        is_restricted = self.masking.hides_personal_data("judge")
        self.may_see_tests = not is_restricted or config.masking.hides_personal_data("test")
        self.routes = Routes(config)
        self.prices = Prices(self.settings.prices, self.routes)
        self.limiter = CallLimiter(self.settings.concurrency, self.settings.retries)
        self.budget = Budget(self.settings.max_cost if max_cost is None else max_cost, self.prices)
        self.ledger = Ledger(self.prices)
        self._on_spend = on_spend
        self._clients: dict[Endpoint, Client] = {}
        self._connecting, self._saving = threading.Lock(), threading.Lock()

    @property
    def available(self) -> bool:
        """Whether the user has set up a model. If that was done wrongly, the calls say how."""
        return self.routes.configured

    @property
    def usage(self) -> Usage:
        return self.ledger.total

    def ask(
        self, shape: type[T], system: str, prompt: str, *, model: str | None = None, purpose: str = "generate"
    ) -> T:
        """One call, whose reply is a `shape`: a struct with no dict in it. Raises `ModelError`."""
        try:
            return self.send(self.request(shape, system, prompt, model, purpose)).read(shape)
        finally:
            self.save_spend()

    def request(
        self, shape: type, system: str, prompt: str, model: str | None, purpose: str, extra_tokens: int = 0
    ) -> Request:
        max_tokens = self.settings.max_tokens or REPLY_TOKENS + extra_tokens
        return Request(model or self.routes.model, system, prompt, shape, max_tokens, purpose)

    def send(self, request: Request) -> Reply:
        """Send one request, within the caps and with retries. The caller must call `save_spend`."""
        self.check_fit(request)
        return self.limiter.run(
            request.model,
            lambda: self._attempt(request),
            probe=lambda: self._attempt(request._replace(prompt=PROBE)),
        )

    def check_open(self, model: str) -> None:
        """Raise `ModelError` if it is already known that calls to `model` fail."""
        if obstacle := self.routes.obstacle(model):
            raise ModelError(obstacle)
        self.limiter.check(model)

    def check_fit(self, request: Request) -> None:
        limit = self.settings.context_tokens
        if limit and (size := request.likely_input_tokens) > limit:
            raise ModelError(f"The prompt has about {size:,} tokens, over scoring.context_tokens. {TOO_LONG}")

    def client(self, model: str) -> Client:
        if obstacle := self.routes.obstacle(model):
            raise ModelError(obstacle)
        endpoint = self.routes.endpoint(model)
        with self._connecting:
            if endpoint not in self._clients:
                self._clients[endpoint] = self._connect(endpoint)
            return self._clients[endpoint]

    def settle(self, held: float, charge: Charge) -> None:
        self.ledger.add(charge)
        self.budget.release(held, charge)

    def save_spend(self) -> None:
        if self._on_spend is not None:
            with self._saving:  # threads that queue here find their charges saved by the one before
                if unsaved := self.ledger.take_unsaved():
                    self._on_spend(unsaved)

    def _attempt(self, request: Request) -> Reply:
        held = self.budget.hold(request)
        try:
            reply = self.client(request.model).send(request)
        except BaseException as error:
            perhaps_charged = isinstance(error, Unanswered | UnusableReply)
            self.budget.release(
                held, Charge(request.model, request.purpose, None) if perhaps_charged else None
            )
            if isinstance(error, Refused) and error.unknown_model:
                error.advice = (
                    f"'{request.model}' is retired, or is not served at this URL. "
                    f"Name another in {self.routes.setting(request.model, request.purpose)}."
                )
            raise
        self.settle(held, Charge(request.model, request.purpose, reply.tokens))
        return reply

    def _connect(self, endpoint: Endpoint) -> Client:
        if endpoint.dialect == "anthropic":
            from agentregress.llm.anthropic_api import AnthropicClient

            return AnthropicClient(endpoint, self.settings)
        from agentregress.llm.openai_api import OpenAIClient

        return OpenAIClient(endpoint, self.settings)

"""The connection to a model server, for both providers."""

import httpx2

from agentregress.config.scoring import ScoringConfig
from agentregress.errors import ModelError
from agentregress.llm.calls import Unanswered, Unreachable
from agentregress.llm.endpoints import Endpoint


def http_client(endpoint: Endpoint, settings: ScoringConfig) -> httpx2.Client:
    """An HTTP client that follows no redirect, so that data goes only to the configured host."""
    return httpx2.Client(
        timeout=httpx2.Timeout(settings.timeout, connect=min(10, settings.timeout)),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=settings.concurrency),
        verify=not endpoint.url.startswith("http:"),  # loading certificates is slow
    )


def failure(endpoint: Endpoint, error: BaseException) -> ModelError:
    never_sent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
    return Unreachable(endpoint, error) if never_sent else Unanswered(endpoint, error)

"""Choose the server and the key for a model name."""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from agentregress.config import Config
from agentregress.config.scoring import Provider, is_http_url


class Vendor(NamedTuple):
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    prefixes: tuple[str, ...]
    default_model: str


VENDORS: dict[Provider, Vendor] = {
    "anthropic": Vendor(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        ("claude",),
        "claude-haiku-5-5",
    ),
    "openai": Vendor(
        "https://api.openai.com/v1",
        "OPENAI_BASE_URL",
        ("OPENAI_API_KEY",),
        ("gpt-", "o1", "o3", "o4"),
        "gpt-6-luna",
    ),
}
# Servers that hold one model ignore the name. A vendor's name here would put that vendor's price on it.
UNNAMED = "default"


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    key: str | None = field(repr=False)
    key_variable: str | None  # None for a server that no key is meant for

    @property
    def address(self) -> str:
        """The host and port, without credentials, for messages."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def has_batches(self) -> bool:
        return self.provider == "anthropic"

    @property
    def obstacle(self) -> str | None:
        """Why no call can be made."""
        if self.key_variable and not self.key:
            return f"{self.key_variable} is not set. Export it."
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            return f"{self.key_variable} holds a character that no key has. Copy it again."
        if not is_http_url(self.url):
            return f"{VENDORS[self.provider].url_variable} is not a URL. Write it like https://host:port."
        return None


class Routes:
    def __init__(self, config: Config) -> None:
        self._settings = settings = config.scoring
        self._vendors = {provider: _vendor_endpoint(provider, config) for provider in VENDORS}
        self._own = self._own_server(settings.base_url, config) if settings.base_url else None
        self.configured = bool(self._own) or any(endpoint.key for endpoint in self._vendors.values())
        usual = self.endpoint("").provider
        default = UNNAMED if self._own and usual == "openai" else VENDORS[usual].default_model
        self.model = settings.model or default
        self.user_model = settings.user_model or (self.model if self._own else default)

    def endpoint(self, model: str) -> Endpoint:
        """The server for `model`.

        With `scoring.base_url` set, no conversation goes anywhere else, whatever a policy names.
        """
        if self._own:
            return self._own
        if self._settings.provider:
            return self._vendors[self._settings.provider]
        named = [self._vendors[name] for name, vendor in VENDORS.items() if model.startswith(vendor.prefixes)]
        candidates = [*named, *self._vendors.values()]
        return next((endpoint for endpoint in candidates if endpoint.key), candidates[0])

    def _own_server(self, url: str, config: Config) -> Endpoint:
        url, settings = url.rstrip("/"), self._settings
        # Gateways serve Claude in both dialects; only OpenAI's base URLs carry the version.
        is_claude = (settings.model or "").startswith("claude") and not url.endswith("/v1")
        provider = settings.provider or ("anthropic" if is_claude else "openai")
        if settings.api_key_env:
            return Endpoint(provider, url, config.variable(settings.api_key_env), settings.api_key_env)
        # A vendor's key is often in the environment for the agent's sake. It goes only to its own host.
        vendor = self._vendors[provider]
        if is_http_url(vendor.url) and urlsplit(url)[:2] == urlsplit(vendor.url)[:2]:
            return Endpoint(provider, url, vendor.key, vendor.key_variable if vendor.key else None)
        return Endpoint(provider, url, None, None)


def _vendor_endpoint(provider: Provider, config: Config) -> Endpoint:
    vendor = VENDORS[provider]
    variable = next((name for name in vendor.key_variables if config.variable(name)), vendor.key_variables[0])
    url = config.variable(vendor.url_variable) or vendor.url
    return Endpoint(provider, url.rstrip("/"), config.variable(variable), variable)

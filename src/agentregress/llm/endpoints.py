"""Choose the server and the key for a model name."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from agentregress.config import Config
from agentregress.config.scoring import Provider, is_http_url
from agentregress.llm.clouds import CLOUDS, Cloud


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
_CLOUD_MODEL = re.compile(r"arn:aws|([a-z-]+\.)?anthropic\.claude|claude.*@")


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str  # empty where a cloud's client works it out from the region
    key: str | None = field(repr=False)
    key_variable: str | None  # None for a server that no key is meant for

    @property
    def address(self) -> str:
        """The host and port, without credentials, for messages."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def has_batches(self) -> bool:
        return self.provider in ("anthropic", "anthropic_aws")

    @property
    def cloud(self) -> Cloud | None:
        return CLOUDS.get(self.provider)

    @property
    def dialect(self) -> Literal["anthropic", "openai"]:
        return "openai" if self.provider == "openai" else "anthropic"

    @property
    def obstacle(self) -> str | None:
        """Why no call can be made."""
        if self.key_variable and not self.key:
            return f"{self.key_variable} is not set. Export it."
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            return f"{self.key_variable} holds a character that no key has. Copy it again."
        if self.url and not is_http_url(self.url):
            variable = (self.cloud or VENDORS[self.provider]).url_variable
            return f"{variable} is not a URL. Write it like https://host:port."
        return self.cloud.obstacle if self.cloud else None


class Routes:
    def __init__(self, config: Config) -> None:
        self._settings = settings = config.scoring
        self._vendors = {provider: _vendor_endpoint(provider, config) for provider in VENDORS}
        self._own: Endpoint | None = None
        if settings.provider and settings.provider in CLOUDS:
            self._own = _cloud_endpoint(settings.provider, config)
        elif settings.base_url:
            self._own = self._own_server(settings.base_url, config)
        self.configured = bool(self._own) or any(endpoint.key for endpoint in self._vendors.values())
        self.model = settings.model or self._default_model()
        self.user_model = settings.user_model or self.model

    def endpoint(self, model: str) -> Endpoint:
        """The server for `model`.

        With a cloud or `scoring.base_url` set, no conversation goes anywhere else, whatever a policy names.
        """
        if self._own:
            return self._own
        if self._settings.provider:
            return self._vendors[self._settings.provider]
        named = [self._vendors[name] for name, vendor in VENDORS.items() if model.startswith(vendor.prefixes)]
        candidates = [*named, *self._vendors.values()]
        return next((endpoint for endpoint in candidates if endpoint.key), candidates[0])

    def obstacle(self, model: str) -> str | None:
        """Why no call to `model` can be made."""
        endpoint = self.endpoint(model)
        # Whoever names a cloud's model does not mean their conversations for the vendor's own API.
        if _CLOUD_MODEL.match(model) and any(endpoint.url == vendor.url for vendor in VENDORS.values()):
            return f"'{model}' is a cloud's name for a model. Set scoring.provider: {', '.join(CLOUDS)}."
        return endpoint.obstacle

    def setting(self, model: str, purpose: str) -> str:
        """Where the user can name another model in place of this one."""
        if purpose == "user":
            return "scoring.user_model" + ("" if self._settings.user_model else " or scoring.model")
        if model == self.model:
            return "scoring.model"
        if purpose == "draft":
            return "--model"
        return "scoring.escalate_to" if model == self._settings.escalate_to else "the policy's 'model'"

    def _default_model(self) -> str:
        usual = self.endpoint("")
        if self._own and usual.provider == "openai":
            return UNNAMED
        return (usual.cloud.model_prefix if usual.cloud else "") + VENDORS[usual.dialect].default_model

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
    return Endpoint(provider, url.rstrip("/") or url, config.variable(variable), variable)


def _cloud_endpoint(provider: Provider, config: Config) -> Endpoint:
    """Without a key, the cloud's own library signs in."""
    cloud, settings = CLOUDS[provider], config.scoring
    url = settings.base_url or config.variable(cloud.url_variable) or ""
    variable = settings.api_key_env or cloud.key_variable
    key = config.variable(variable) if variable else None
    is_needed = key or settings.api_key_env or not cloud.credentials
    return Endpoint(provider, url.rstrip("/"), key, variable if is_needed else None)

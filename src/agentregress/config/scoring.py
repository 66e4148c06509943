"""The `scoring:` section."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from agentregress.files.yaml_reader import Section, Text

Provider = Literal["anthropic", "openai", "bedrock", "bedrock_mantle", "vertex", "foundry", "anthropic_aws"]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class Price(Section, kw_only=True):
    """Dollars per million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None  # as `input`


class ScoringConfig(Section, kw_only=True):
    """The models that judge, play the user and draft tests."""

    tolerates_foreign_keys = True

    model: Text | None = None
    user_model: Text | None = None
    provider: Provider | None = None
    base_url: Text | None = None
    api_key_env: Text | None = None

    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 8
    timeout: Annotated[float, Meta(gt=0, le=86400)] = 300
    retries: Annotated[int, Meta(ge=0, le=20)] = 4
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    context_tokens: Annotated[int, Meta(ge=1)] | None = None
    effort: Literal["low", "medium", "high"] | None = None

    policies_per_call: Annotated[int, Meta(ge=1)] = 20
    votes: Annotated[int, Meta(ge=1, le=15)] = 1
    escalate_to: Text | None = None
    escalate_on: list[Literal["low_confidence", "critical"]] | None = None  # both
    mask: bool = False

    max_cost: Dollars | None = None
    prices: dict[str, Price] = {}

    def __post_init__(self) -> None:
        if self.votes % 2 == 0:
            raise ValueError("'votes' must be odd, so that there is no tie.")
        if self.escalate_on and not self.escalate_to:
            raise ValueError("'escalate_on' needs 'escalate_to', the name of the stronger model.")
        if self.provider == "bedrock" and not self.model:
            raise ValueError(
                "'provider: bedrock' needs 'model', whose prefix says where conversations may be processed. "
                "Write it like us.anthropic.claude-haiku-4-5-20251001-v1:0."
            )
        if self.api_key_env and not self.base_url:
            raise ValueError("'api_key_env' names the key for 'base_url'. Add that, or remove it.")
        if self.api_key_env and not self.api_key_env.isidentifier():
            raise ValueError("'api_key_env' is the name of an environment variable, not the key itself.")
        if self.base_url and not is_http_url(self.base_url):
            raise ValueError("'base_url' is not a URL. Write it like http://localhost:11434/v1.")


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.isprintable()
    except ValueError:
        return False

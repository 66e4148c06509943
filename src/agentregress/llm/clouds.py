"""The clouds that serve Claude. Each has a client in the Anthropic SDK, which signs in the cloud's way."""

import os
import re
from typing import NamedTuple

from agentregress.config.scoring import Provider


class Cloud(NamedTuple):
    title: str
    client: str  # the class in the SDK
    url_variable: str
    price_list: str  # the provider's id in genai-prices
    key_variable: str | None = None
    key_argument: str = "api_key"
    credentials: str | None = None  # what its library signs in with, if there is no key
    extra: str | None = None  # which installs that library
    required: tuple[str, ...] = ()  # variables
    model_prefix: str = ""
    structured_models: str | None = "."  # a pattern for the names of those that take a reply schema

    def enforces_schema(self, model: str) -> bool:
        return self.structured_models is not None and bool(re.search(self.structured_models, model))

    @property
    def obstacle(self) -> str | None:
        if missing := [name for name in self.required if not os.environ.get(name)]:
            return f"{missing[0]} is not set, and {self.title} needs it. Export it."
        for name in filter(None, (self.key_variable, self.url_variable)):
            if os.environ.get(name) == "":  # the SDK would use it as it is
                return f"{name} is empty. Unset it, or give it a value."
        return None


_BEDROCK = Cloud(
    "Amazon Bedrock",
    "AnthropicBedrock",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "aws",
    key_variable="AWS_BEARER_TOKEN_BEDROCK",
    credentials="AWS credentials",
    extra="bedrock",
    structured_models=r"claude-(haiku-4-5|(sonnet|opus)-4-[56])",
)
CLOUDS: dict[Provider, Cloud] = {
    "bedrock": _BEDROCK,
    "bedrock_mantle": _BEDROCK._replace(
        client="AnthropicBedrockMantle",
        url_variable="ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
        model_prefix="anthropic.",
        structured_models=None,
    ),
    "vertex": Cloud(
        "Vertex AI",
        "AnthropicVertex",
        "ANTHROPIC_VERTEX_BASE_URL",
        "google",
        key_argument="access_token",
        credentials="Google credentials",
        extra="vertex",
        required=("CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"),
    ),
    "foundry": Cloud(
        "Microsoft Foundry",
        "AnthropicFoundry",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        "azure",
        key_variable="ANTHROPIC_FOUNDRY_API_KEY",
    ),
    "anthropic_aws": Cloud(
        "the Claude Platform on AWS",
        "AnthropicAWS",
        "ANTHROPIC_AWS_BASE_URL",
        "anthropic",
        key_variable="ANTHROPIC_AWS_API_KEY",
        credentials="AWS credentials",
        extra="aws",
        required=("ANTHROPIC_AWS_WORKSPACE_ID",),
    ),
}

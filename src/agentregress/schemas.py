"""The JSON Schema of each kind of file that people edit."""

from typing import Any, TypedDict

from agentregress.config import Config
from agentregress.files.json_schema import json_schema
from agentregress.policies.model import Policy
from agentregress.testfiles.model import Test


class PolicyFile(TypedDict):
    policies: list[Policy]


class TestFile(TypedDict):
    test: Test


SHAPES = {"policy": PolicyFile, "test": TestFile, "config": Config}


def schema_of(kind: str) -> dict[str, Any]:
    return json_schema(f"AgentRegress {kind} file", SHAPES[kind])

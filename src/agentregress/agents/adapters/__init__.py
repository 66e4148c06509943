"""One adapter for each agent framework, imported only when an object of that framework is met."""

import sys
from importlib import import_module
from typing import NamedTuple

from agentregress.agents.adapters.protocol import Adapter


class Framework(NamedTuple):
    title: str
    adapter: str  # a module of this package
    package: str  # its agents derive from one of `classes`, which a module below this package defines
    classes: tuple[str, ...]
    no_upload: dict[str, str]  # variables that switch its trace upload off, if set before it is imported

    @property
    def is_hooked(self) -> bool:
        return f"{__name__}.{self.adapter}" in sys.modules


FRAMEWORKS = [
    Framework("LangGraph", "langgraph", "langgraph", ("Pregel",), {"LANGSMITH_TRACING_V2": "false"}),
    Framework(
        "OpenAI Agents", "openai_agents", "agents", ("AgentBase",), {"OPENAI_AGENTS_DISABLE_TRACING": "true"}
    ),
    Framework(
        "Pydantic AI", "pydantic_ai", "pydantic_ai", ("AbstractAgent",), {"LOGFIRE_SEND_TO_LOGFIRE": "false"}
    ),
    Framework("Google ADK", "google_adk", "google.adk", ("BaseAgent", "Workflow", "App", "Runner"), {}),
]


def framework_of(agent: object) -> Framework | None:
    for base in type(agent).__mro__:
        for framework in FRAMEWORKS:
            if base.__module__.startswith(f"{framework.package}.") and base.__name__ in framework.classes:
                return framework
    return None


def is_in_use(framework: Framework) -> bool:
    """Whether this process has imported it. The name is not enough: a team may have its own `agents`."""
    return framework.package in sys.modules and any(
        name.startswith(f"{framework.package}.") and framework.classes[0] in getattr(module, "__dict__", ())
        for name, module in sys.modules.copy().items()
    )


def adapter_for(framework: Framework) -> Adapter:
    adapter: Adapter = import_module(f"{__name__}.{framework.adapter}")
    return adapter

"""Set a worker's clock to a test's `now`, with time-machine. The clock goes on ticking from there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import FrameType
from typing import Any

from agentregress.agents.inside.values import Unfit

# These sign requests, check tokens and certificates, or date traces. Servers know the true time.
_NEED_TRUE_TIME = tuple(
    f"{package}."
    for package in """
    aiobotocore awscrt boto3 botocore aws_sdk_signers smithy_aws_core aws_bedrock_token_generator
    google.auth google.oauth2 google.api_core google.genai azure msal msal_extensions
    anthropic openai litellm databricks ibm_cloud_sdk_core oci
    authlib cryptography jose joserfc jwt oauthlib OpenSSL
    aiohttp grpc httpcore httpcore2 httpx httpx2 requests urllib3 http.cookiejar ssl logging
    agents.tracing ddtrace langchain_core.tracers langfuse langsmith logfire opentelemetry sentry_sdk
    """.split()
)


class Clock:
    """`home` is the runner's own copy of time-machine, which serves an environment with the same Python."""

    def __init__(self, home: str | None) -> None:
        self._library = _time_machine(home)
        self._travel: Any = None
        self._readers: set[str] = set()

    def set(self, now: datetime | None) -> None:
        """None is the true time."""
        if self._travel:
            self._travel.stop()
            self._travel = None
        if now is None:
            return
        if self._library is None:
            raise Unfit(
                f"This test has a 'now', and the agent's clock cannot be set: {sys.executable} has no "
                "time-machine. Install it there (pip install time-machine), or set agent.set_clock: false."
            )
        self._travel = self._library.travel(now.timestamp())
        traveller = self._travel.start()
        set_time, true_time = traveller.time_ns, self._library.escape_hatch.time.time_ns

        def time_ns() -> Any:
            reader = _reader(sys._getframe().f_back)
            if reader is None or f"{reader.f_globals.get('__name__')}.".startswith(_NEED_TRUE_TIME):
                return true_time()
            self._readers.add(reader.f_code.co_filename)
            return set_time()

        traveller.time_ns = time_ns

    @contextmanager
    def watching(self, now: datetime | None) -> Iterator[list[str]]:
        """Sets the clock for a block, and then lists the files of the team's own that read it there."""
        own: list[str] = []
        if self._library:
            self._readers.clear()
            self.set(now or datetime.now().astimezone())
        try:
            yield own
        finally:
            self.set(None)
        own += [file for file in self._readers if "site-packages" not in file and "dist-packages" not in file]


def _reader(frame: FrameType | None) -> FrameType | None:
    """Who wants the time: the innermost caller that is not merely a helper in the standard library."""
    while frame:
        module = f"{frame.f_globals.get('__name__')}."
        if module.partition(".")[0] not in sys.stdlib_module_names or module.startswith(_NEED_TRUE_TIME):
            break
        frame = frame.f_back
    return frame


def _time_machine(home: str | None) -> Any:
    hidden: Any = None
    sys.modules["pytest"] = hidden  # which time-machine would import, slowly, to offer it a fixture
    try:
        for name in ("_time_machine", "time_machine"):
            spec = find_spec(name) or PathFinder.find_spec(name, [home] if home else [])
            if not (spec and spec.loader):
                return None
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
        return module
    finally:
        del sys.modules["pytest"]

"""Pulling from the fake services. The `service` fixture is in tests/sources/conftest.py."""

from datetime import UTC, datetime, timedelta

import pytest

from agentregress.config import load_config
from agentregress.pipelines.ingest import ingest
from agentregress.store.database import Store
from support.services import Arize, Langfuse, LangSmith
from support.traffic import Session

NIGHT = datetime(2026, 3, 2, 2, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
FAKES = {
    "langfuse": Langfuse,
    "langsmith": LangSmith,
    "arize": Arize,
    "old langfuse": lambda: Langfuse(legacy=True),
    "old langsmith": lambda: LangSmith(legacy=True),
}


def on(*names):
    return pytest.mark.parametrize("service", names, indirect=True)


every, current = on(*FAKES), on("langfuse", "langsmith", "arize")


def pull(service, now=NIGHT, **period):
    return ingest([service.name], Store(), load_config(), now=now, **period)


def chat(service, id="s1", at=NIGHT - 3 * HOUR):
    session = Session(id)
    session.steps = session.exchange(at, "Where is order 7?", "It has shipped.", tool="get_order")
    service.add(session.steps)
    return session

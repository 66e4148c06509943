"""Service names, and URIs such as `langfuse://trace/ID`."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import unquote

from msgspec.structs import replace

from agentregress import times
from agentregress.config import Config
from agentregress.config.sources import SERVICES, ArizeSource, LangfuseSource, ServiceSource
from agentregress.connectors.client import Refused
from agentregress.conversations.model import Feedback
from agentregress.errors import InputError, SourceError, missing_extra, suggest

if TYPE_CHECKING:
    from agentregress.connectors.service import Item, Service


def is_uri(text: str) -> bool:
    return text.startswith(tuple(f"{name}://" for name in SERVICES))


def with_settings(config: Config, name: str, **settings: str | None) -> Config:
    """`config` with a section for the service `name`, in which those of `settings` that are given are set."""
    default = {"langfuse": LangfuseSource, "arize": ArizeSource}.get(name, ServiceSource)
    section = replace(getattr(config.sources, name) or default(), **{k: v for k, v in settings.items() if v})
    return replace(config, sources=replace(config.sources, **{name: section}))


def parse_uri(uri: str) -> tuple[str, str, str]:
    """The service, the kind of thing that is named, and its id."""
    name, _, rest = uri.partition("://")
    kind, _, id = (unquote(part) for part in rest.rstrip("/").partition("/"))
    if name not in SERVICES:
        raise InputError(f"{uri}: unknown service '{name}'. {suggest(name, SERVICES)}")
    single = {"langfuse": "session", "langsmith": "run"}.get(name, "span")
    if not id or kind not in ("project", "trace", single):
        raise InputError(f"{uri}: write {name}://project/NAME, {name}://trace/ID or {name}://{single}/ID.")
    return name, kind, id


def with_project(config: Config, name: str, project: str) -> Config:
    """A Langfuse key belongs to one project, so there the name selects traces."""
    return with_settings(config, name, **{"trace_name" if name == "langfuse" else "project": project})


def connect(name: str, config: Config) -> "Service":
    """The connector of a service. Close it after use."""
    try:
        module = import_module(f"agentregress.connectors.{name}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in (name, "httpx"):  # httpx comes with the Langfuse SDK
            raise
        raise missing_extra(name) from None
    service: Service = module.Connector(getattr(with_settings(config, name).sources, name), config)
    return service


def fetch(
    uri: str,
    config: Config,
    *,
    now: datetime | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> "Iterator[Item]":
    """A project's recent traces, or the whole trace that one item belongs to."""
    name, kind, id = parse_uri(uri)
    if kind == "project":
        config = with_project(config, name, id)
    now, found = now or times.now(), False
    with closing(connect(name, config)) as service:
        items = service.backfill(now, since, until) if kind == "project" else _item(service, kind, id, now)
        for item in items:
            found = found or not isinstance(item, Feedback)
            yield item
    if not found:
        raise SourceError(f"{uri}: nothing was found. Check the name, and that the keys are of its project.")


def _item(service: "Service", kind: str, id: str, now: datetime) -> "Iterator[Item]":
    try:
        yield from service.item(kind, id, now)
    except Refused as error:
        if error.status != 404:
            raise

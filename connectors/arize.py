"""Arize AX, over plain HTTP: its SDK's calls take no timeout, so one hung request would hang a night."""

import re
import ssl
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from agentregress import times
from agentregress.config import Config
from agentregress.config.scoring import is_http_url
from agentregress.config.sources import ArizeSource
from agentregress.connectors.client import Pace, Refused
from agentregress.connectors.service import TRACE_REACH, Item, Named, Note, Service, required
from agentregress.conversations.spans import Span
from agentregress.errors import InputError, SourceError, suggest

LABELS = ("pass", "fail", "not_applicable", "error")


class Connector(Service):
    name = "arize"
    notes_per_request = 1000
    settings: ArizeSource

    def __init__(self, settings: ArizeSource, config: Config) -> None:
        key = required(config.variable("ARIZE_API_KEY"), "ARIZE_API_KEY")
        host = _host(settings, config)
        super().__init__(settings, host, "ARIZE_API_KEY", key, verify=_trust(config), proxy=_proxy(config))
        self.project_key += f" {settings.space or ''}"
        self.http.headers["Authorization"] = f"Bearer {key}"
        self.pace = Pace(10, 60)
        self.annotation_configs: set[str] = set()

    @cached_property
    def project(self) -> Named:
        name = required(self.settings.project, "sources.arize.project (or --project)")

        def ask(cursor: str | None) -> Any:
            query = {"space_id": self.settings.space, "limit": 100, "cursor": cursor}
            return self.request("GET", "/v2/projects", params=query)

        pages = self.requests.pages(ask, "projects", "pagination", "next_cursor")
        known = [project for page in pages for project in self.requests.expect(page, list[Named])]
        found = [project for project in known if name in (project.name, project.id)]
        if not found:
            remedy = suggest(name, (project.name or project.id for project in known))
            raise SourceError(f"{self.requests.label} has no project '{name}'. {remedy}")
        if len(found) > 1:
            raise SourceError(f"Several spaces have a project '{name}'. Set sources.arize.space to one's id.")
        return found[0]

    def window(self, start: datetime, end: datetime) -> Iterator[Item]:
        spans = self.read(self._spans(start, end, self.settings.filter))
        return self.whole_traces(spans, start, end) if self.settings.filter else spans

    def traces(self, ids: Sequence[str], start: datetime, end: datetime) -> Iterator[Item]:
        latest = min(end + TRACE_REACH, max(end, times.now()))
        listed = ", ".join("'" + id.replace("'", "''") + "'" for id in ids)
        return self.read(self._spans(start - TRACE_REACH, latest, f"context.trace_id IN ({listed})"))

    def item(self, kind: str, id: str, now: datetime) -> Iterator[Item]:
        start = self.first_mark(now).first
        if kind == "span":
            found = self.read(self._spans(start, now, _equals("span_id", id)))
            id = next((span.trace_id for span in found if isinstance(span, Span)), id)
        return self.read(self._spans(start, now, _equals("trace_id", id)))

    def send(self, notes: Sequence[Note], now: datetime) -> None:
        for name in sorted({note.name for note in notes} - self.annotation_configs):
            self._create_config(name)
        # One request looks its spans up in at most 31 days.
        months: dict[str, dict[str | None, list[Note]]] = {}
        for note in notes:
            spans = months.setdefault(f"{note.target.started_at:%Y-%m}", {})
            spans.setdefault(note.target.span_id, []).append(note)
        for spans in months.values():
            starts = [notes[0].target.started_at for notes in spans.values()]
            body = {
                "project_id": self.project.id,
                "start_time": min(starts).replace(microsecond=0).isoformat(),
                "end_time": min(max(starts).replace(microsecond=0) + timedelta(seconds=1), now).isoformat(),
                "annotations": [
                    {
                        "record_id": id,
                        "values": [{"name": n.name, "label": n.label, "text": n.comment} for n in on_span],
                    }
                    for id, on_span in spans.items()
                ],
            }
            self.request("POST", "/v2/spans/annotate", self.pace, json=body)

    def _create_config(self, name: str) -> None:
        """Create an annotation config. Arize only takes annotations whose name its space has a config for."""
        body = {
            "name": name,
            "space_id": self.project.space_id,
            "annotation_config_type": "CATEGORICAL",
            "values": [{"label": label} for label in LABELS],
        }
        try:
            self.request("POST", "/v2/annotation-configs", json=body)
        except Refused as error:
            if error.status != 409:
                raise
        self.annotation_configs.add(name)

    def _spans(self, start: datetime, end: datetime, filter: str | None) -> Iterator[list[Any]]:
        body = {
            "project_id": self.project.id,
            "start_time": start.isoformat(),
            "end_time": end.isoformat(),
        }
        body |= {"filter": filter} if filter else {}

        def ask(cursor: str | None) -> Any:
            return self.request(
                "POST", "/v2/spans", self.pace, params={"limit": 500, "cursor": cursor}, json=body
            )

        return self.requests.pages(ask, "spans", "pagination", "next_cursor")


def _host(settings: ArizeSource, config: Config) -> str:
    """The API's address, from the variables that Arize's SDK reads."""
    single, domain, region = (config.variable(f"ARIZE_{n}") for n in ("SINGLE_HOST", "BASE_DOMAIN", "REGION"))
    if single and domain:
        raise InputError("ARIZE_SINGLE_HOST and ARIZE_BASE_DOMAIN both name the host. Unset one.")
    cloud = f"api.{region}.arize.com" if region else "api.arize.com"
    private = f"api.{domain}" if domain else single
    host = private or config.variable("ARIZE_API_HOST") or settings.host or cloud
    if "://" in host:
        return host
    ports = (config.variable("ARIZE_API_PORT"), config.variable("ARIZE_SINGLE_PORT"))
    port = next((f":{port}" for port in ports if port not in (None, "0")), "")
    return f"{config.variable('ARIZE_API_SCHEME') or 'https'}://{host}{port}"


def _trust(config: Config) -> ssl.SSLContext | bool:
    for name in ("ARIZE_SSL_CA_CERT", "REQUESTS_CA_BUNDLE"):
        if path := config.variable(name):
            try:
                return ssl.create_default_context(cafile=path)
            except OSError as error:
                raise InputError(f"{name}: no certificates can be read from {path} ({error}).") from None
    return True


def _proxy(config: Config) -> str | None:
    if (url := config.variable("ARIZE_PROXY_URL")) and not is_http_url(url):
        raise InputError("ARIZE_PROXY_URL is not a URL. Write it like http://host:port.")
    return url


def _equals(column: str, id: str) -> str:
    if not re.fullmatch(r"[\w-]+", id):
        raise InputError(f"'{id}' is not an Arize id, which has only letters, digits and hyphens.")
    return f"context.{column} = '{id}'"

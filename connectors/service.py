"""What the connectors of all tracing services share: windows, watermarks and the shape of a write-back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, ClassVar

import httpx2
import msgspec
from msgspec.structs import replace

from agentregress.config.sources import ServiceSource
from agentregress.connectors.client import TIMEOUT, Pace, ServiceClient, Unreachable
from agentregress.conversations.assembly import OUR_PREFIX
from agentregress.conversations.formats import read_record
from agentregress.conversations.model import Feedback, Rejected, stable_hash
from agentregress.conversations.spans import Span
from agentregress.crashes import contained
from agentregress.errors import InputError, SourceError
from agentregress.store.watermarks import Watermark
from agentregress.times import parse_duration, parse_moment

Item = Span | Feedback | Rejected

TRACES_PER_REQUEST = 100  # their ids fit in a URL of 8 kB, the usual limit of proxies
TRACE_REACH = timedelta(days=30)  # how far outside a window the rest of a trace is looked for


class Named(msgspec.Struct):
    """A project or a trace, as a service lists it."""

    id: str
    name: str | None = None
    space_id: str | None = None


class Target(msgspec.Struct):
    """Where a verdict is attached: the conversation's session if it has one, and its first span."""

    trace_id: str
    span_id: str | None  # None for a trace that is only a record of itself, as older Langfuse has
    session_id: str | None
    started_at: datetime


class Note(msgspec.Struct):
    """A verdict as a service gets it. Sending the same `id` again overwrites it."""

    id: str
    name: str
    label: str
    comment: str
    by_judge: bool
    target: Target
    environment: str | None = None  # the conversation's

    @property
    def score(self) -> float | None:
        return {"pass": 1.0, "fail": 0.0}.get(self.label)


class Service(ABC):
    name: ClassVar[str]
    feedback_needs_ids: ClassVar[bool] = False
    notes_per_request: ClassVar[int] = 1
    default_since: ClassVar[str] = "30d"
    longest_window = timedelta(days=90)

    def __init__(
        self, settings: ServiceSource, host: str, key_names: str, *secrets: str | None, **http_options: Any
    ) -> None:
        self.settings = settings
        self.host = (host if "://" in host else f"https://{host}").rstrip("/")
        try:
            url = httpx2.URL(self.host)
        except (httpx2.InvalidURL, ValueError):
            raise InputError(
                f"The host of {self.name} is not a URL. Write it like https://host:port."
            ) from None
        address = url.netloc.decode()  # without any user and password
        self.site = f"{url.scheme}://{address}{url.path.rstrip('/')}"
        self.project_key = f"{self.name} {address}{url.path} {settings.project or ''}"
        self.requests = ServiceClient(f"{self.name} at {address}", key_names, secrets, settings.retries)
        self.http = httpx2.Client(timeout=TIMEOUT, **http_options)

    @abstractmethod
    def window(self, start: datetime, end: datetime) -> Iterator[Item]:
        """All spans that started, and all feedback that was given, in this time.

        With a filter: every span of each trace in which a span of this time matches.
        """

    @abstractmethod
    def traces(self, ids: Sequence[str], start: datetime, end: datetime) -> Iterator[Item]:
        """Every span of up to `TRACES_PER_REQUEST` traces, each of which has a span in this time."""

    @abstractmethod
    def item(self, kind: str, id: str, now: datetime) -> Iterator[Item]:
        """Everything of the trace or session that a URI names."""

    @abstractmethod
    def send(self, notes: Sequence[Note], now: datetime) -> None:
        """Write verdicts. Returns only if the service accepted them all."""

    def feedback_on(self, spans: Sequence[tuple[str, str, str | None]]) -> Iterator[Item]:
        """For a service that cannot list feedback by time: that on these trace, span and session ids."""
        return iter(())

    def link(self, span: Span) -> str | None:
        """The span's page in the service's UI. Rows give only its path."""
        return self.site + span.url if span.url and span.url.startswith("/") else span.url

    def close(self) -> None:
        self.http.close()

    @property
    def watermark_key(self) -> str:
        selection = replace(self.settings, host=None, project=None, overlap="0", retries=0, write_back=False)
        return stable_hash([self.project_key, selection])

    def first_mark(self, now: datetime) -> Watermark:
        first = parse_moment(self.settings.since or self.default_since, now)
        return Watermark(self.watermark_key, self.name, first, first)

    def resume_at(self, mark: Watermark) -> datetime:
        return max(mark.first, mark.read_to - parse_duration(self.settings.overlap))

    def pull(self, now: datetime, mark: Watermark) -> Iterator[Item | Watermark]:
        """What is new since `mark`. A watermark follows the data that it covers."""
        start, size = self.resume_at(mark), timedelta(days=1)
        while start < now:
            end, rows = min(start + size, now), 0
            for item in self.window(start, end):
                rows += 1
                yield item
            yield (mark := replace(mark, read_to=max(end, mark.read_to)))
            # Quiet stretches are crossed in few requests; busy ones are saved day by day.
            start, size = end, min(size * 4, self.longest_window) if rows < 500 else timedelta(days=1)

    def backfill(self, now: datetime, since: datetime | None, until: datetime | None) -> Iterator[Item]:
        end = min(until or now, now)
        start = since or self.first_mark(end).first
        still_running = []  # no later window will bring the rest of their traces
        while start < end:
            stop = start + min(self.longest_window, end - start)
            for item in self.window(start, stop):
                yield item
                if isinstance(item, Span) and item.ended_at and item.ended_at > end:
                    still_running.append(item)
            start = stop
        yield from self.whole_traces(still_running, end, end)

    def whole_traces(self, matches: Iterable[Item], start: datetime, end: datetime) -> Iterator[Item]:
        """The traces that `matches` belong to. Services test a filter on each span by itself, and a tool call
        seldom carries the name, user or tags that its root does."""
        ids: dict[str, None] = {}
        for item in matches:
            if isinstance(item, Span):
                ids[item.trace_id] = None
            elif isinstance(item, Rejected):
                yield item
        for batch in in_batches(list(ids)):
            yield from self.traces(batch, start, end)

    def request(self, method: str, path: str, pace: Pace | None = None, **options: Any) -> Any:
        params = {key: value for key, value in options.pop("params", {}).items() if value is not None}

        def send() -> httpx2.Response:
            try:
                return self.http.request(method, self.host + path, params=params, **options)
            except httpx2.RequestError as error:
                raise Unreachable(str(error) or type(error).__name__) from None

        return self.requests.call(send, pace)

    def read(self, pages: Iterable[list[Any]]) -> Iterator[Item]:
        """Rows as spans and feedback. Our own verdicts do not come back as feedback."""
        for row in (row for page in pages for row in page):
            faults: list[str] = []
            with contained(faults.append):
                try:
                    items = list(read_record(row))
                except (InputError, ValueError) as error:
                    faults.append(str(error))
            if faults:
                id = isinstance(row, dict) and (row.get("id") or row.get("context"))
                yield Rejected(f"{self.name} record {id or 'with no id'}", faults[0])
                continue
            for item in items:
                if isinstance(item, Span):
                    yield replace(item, source=self.name, url=self.link(item))
                elif isinstance(item, Rejected):
                    yield Rejected(f"{self.name} {item.place}", item.reason)
                elif not isinstance(item, Feedback):
                    yield Rejected(f"{self.name} record {item.id}", "not a span")
                elif not item.name.startswith(OUR_PREFIX):
                    yield item


def in_batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[at : at + TRACES_PER_REQUEST] for at in range(0, len(ids), TRACES_PER_REQUEST))


def required(value: str | None, name: str) -> str:
    if not value:
        raise SourceError(f"{name} is not set. Set it, or load an exported file instead.")
    return value

"""Langfuse, through its SDK. Servers before version 4 have only routes that the SDK has dropped."""

import json
import logging
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx
import httpx2
import msgspec
from langfuse.api import CreateScoreRequest, LangfuseAPI, ScoreDataType
from langfuse.api.core.api_error import ApiError

from agentregress.config import Config
from agentregress.config.sources import LangfuseSource
from agentregress.connectors.client import NO_ROUTE, TIMEOUT, Overloaded, Refused, Unreachable
from agentregress.connectors.service import TRACE_REACH, Item, Named, Note, Service, in_batches, required
from agentregress.conversations.model import Rejected, as_data, stable_hash
from agentregress.conversations.spans import Span
from agentregress.conversations.values import as_record
from agentregress.errors import InputError, SourceError

FIELDS = "core,basic,time,io,metadata,model,usage,trace_context"
ID_FIELDS = "core"
TOO_LARGE = (413, 422)
LARGEST_PAGE = 500
SMALL_REPLY = 2_000_000  # bytes. A response may hold 5 MB, so a page twice this size still fits
SHORTEST_WINDOW = timedelta(hours=1)
# Where Langfuse traces its own evaluators and experiments. Those that come back through another service
# lose the prefix, which nobody else may write.
RESERVED_PREFIX = "langfuse"
OWN_ENVIRONMENTS = ("sdk-experiment", "llm-as-a-judge", "topics-internal")
log = logging.getLogger(__name__)


class _Count(msgspec.Struct, rename="camel"):
    total_pages: int


class _NumberedPage(msgspec.Struct):
    data: list[Any]
    meta: _Count


class _Projects(msgspec.Struct):
    data: list[Named]


class Connector(Service):
    name = "langfuse"
    notes_per_request = 100
    settings: LangfuseSource

    def __init__(self, settings: LangfuseSource, config: Config) -> None:
        names = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
        public, secret = (required(config.variable(name), name) for name in names)
        host = config.variable("LANGFUSE_BASE_URL") or config.variable("LANGFUSE_HOST") or settings.host
        token = b64encode(f"{public}:{secret}".encode()).decode()
        super().__init__(settings, host or "cloud.langfuse.com", " and ".join(names), public, secret, token)
        self.project_key = f"langfuse {stable_hash([self.host, public])}"  # the keys select the project
        self.http.auth = (public, secret)
        self.responses: list[httpx.Response] = []
        self.client = httpx.Client(
            verify=httpx2.create_ssl_context(),
            timeout=TIMEOUT,
            event_hooks={"response": [self.responses.append]},
        )
        self.api = LangfuseAPI(base_url=self.host, username=public, password=secret, httpx_client=self.client)
        self.legacy, self.page_size = False, LARGEST_PAGE
        self.requests.is_overloaded = _has_timed_out
        if settings.project:
            self._check_project(settings.project)

    def close(self) -> None:
        self.client.close()
        super().close()

    def window(self, start: datetime, end: datetime) -> Iterator[Item]:
        # Left out here: on the server, a condition on the environment would replace the user's own.
        wants_all = self.settings.environment or any(
            as_record(one).get("column") == "environment" for one in self._conditions()
        )
        try:
            yield from (item for item in self._window(start, end) if wants_all or not _is_own(item))
        except Overloaded:
            if end - start <= SHORTEST_WINDOW:
                raise
            middle = start + (end - start) / 2
            yield from self.window(start, middle)
            yield from self.window(middle, end)

    def _conditions(self) -> list[Any]:
        conditions = as_data(self.settings.filter) or []
        if not isinstance(conditions, list) or any("startTime" in str(one) for one in conditions):
            raise InputError("A Langfuse filter is a JSON list of conditions, none of them on startTime.")
        return conditions

    def _window(self, start: datetime, end: datetime) -> Iterator[Item]:
        name, environment = self.settings.trace_name, self.settings.environment
        conditions = self._conditions()
        if name:
            conditions.append({"type": "string", "column": "traceName", "operator": "=", "value": name})
        filter = json.dumps(conditions) if conditions else None
        query = {"from_start_time": start, "to_start_time": end, "environment": environment, "filter": filter}
        if filter or environment:
            yield from self.whole_traces(self._observations(ID_FIELDS, **query), start, end)
        else:
            yield from self._observations(FIELDS, **query)
        if not self.legacy:
            yield from self._scores(from_timestamp=start, to_timestamp=end)
            return
        if self.settings.filter:
            raise InputError("This Langfuse server is too old for 'filter'. Use trace_name and environment.")
        period = {"fromTimestamp": start.isoformat(), "toTimestamp": end.isoformat()}
        yield from self._traces(**period, name=name, environment=environment)
        yield from self.read(self._numbered("v2/scores", **period))

    def traces(self, ids: Sequence[str], start: datetime, end: datetime) -> Iterator[Item]:
        return self._observations_of(ids, from_start_time=start - TRACE_REACH)

    def item(self, kind: str, id: str, now: datetime) -> Iterator[Item]:
        yield from self._observations(FIELDS, trace_id=id) if kind == "trace" else self._session(id)
        if not self.legacy:
            yield from self._scores(**{f"{kind}_id": id})
        else:
            yield from self._trace(id) if kind == "trace" else self._traces(sessionId=id)

    def send(self, notes: Sequence[Note], now: datetime) -> None:
        scores = [
            CreateScoreRequest(
                id=note.id,
                name=note.name,
                value=note.label,
                comment=note.comment,
                timestamp=note.target.started_at,  # the same id on another day would be a second score
                session_id=note.target.session_id,
                trace_id=None if note.target.session_id else note.target.trace_id,
                environment=_writable(note.environment),
                data_type=ScoreDataType("CATEGORICAL"),
            )
            for note in notes
        ]
        try:
            reply = self._sdk(self.api.scores.create, request=scores)
        except Refused as error:
            if error.status != 400:
                raise
            for score in scores:  # older servers take one at a time
                self.request("POST", "/api/public/scores", json=json.loads(score.json(exclude_none=True)))
            return
        if reply and reply.get("rejected"):
            raise Refused(f"{self.requests.label} rejected {reply['rejected']} of {len(scores)} scores.", 207)

    def _check_project(self, name: str) -> None:
        """Warn if the key is of another project than the configured one.

        Only a warning: agentregress 0.1 never applied this setting, so files may hold anything there.
        """
        with suppress(SourceError):  # the pull itself will say what is wrong
            projects = self.requests.expect(self._sdk(self.api.projects.get), _Projects).data
            if not any(name in (project.name, project.id) for project in projects):
                own = ", ".join(project.name or project.id for project in projects)
                log.warning(
                    "The Langfuse keys belong to project '%s', not '%s'. Reading '%s'.", own, name, own
                )

    def _sdk(self, method: Callable[..., object], **arguments: Any) -> Any:
        """The reply as sent: the SDK's own parsing would lose a whole page over one odd row."""

        def send() -> httpx.Response:
            self.responses.clear()
            try:
                with suppress(ApiError, ValueError):
                    method(**arguments, request_options={"max_retries": 0})
            except httpx.RequestError as error:
                raise Unreachable(str(error) or type(error).__name__) from None
            return self.responses[-1]

        return self.requests.call(send)

    def _session(self, id: str) -> Iterator[Item]:
        """Fetch the whole traces of a session, which only one observation of each may name."""
        matches = list(self._observations(ID_FIELDS, session_id=id))
        yield from (item for item in matches if isinstance(item, Rejected))
        for batch in in_batches(sorted({item.trace_id for item in matches if isinstance(item, Span)})):
            yield from self._observations_of(batch)
            yield from self._scores(trace_id=",".join(batch))

    def _observations_of(self, trace_ids: Sequence[str], **query: Any) -> Iterator[Item]:
        condition = {"type": "stringOptions", "column": "traceId", "operator": "any of", "value": trace_ids}
        return self._observations(FIELDS, filter=msgspec.json.encode([condition]).decode(), **query)

    def _observations(self, fields: str, **query: Any) -> Iterator[Item]:
        def ask(cursor: str | None) -> Any:
            try:
                get = self.api.observations.get_many
                page = self._sdk(get, fields=fields, limit=self.page_size, cursor=cursor, **query)
            except Refused as error:
                if error.status in NO_ROUTE and cursor is None:
                    self.legacy = True
                    return {"data": []}
                if isinstance(error, Overloaded) or error.status not in TOO_LARGE or self.page_size == 1:
                    raise
                self.page_size = max(1, self.page_size // 4)
                return ask(cursor)
            if len(self.responses[-1].content) < SMALL_REPLY:
                self.page_size = min(LARGEST_PAGE, self.page_size * 2)
            return page

        if not self.legacy:
            yield from self.read(self.requests.pages(ask, "data", "meta", "cursor"))

    def _scores(self, **query: Any) -> Iterator[Item]:
        def ask(cursor: str | None) -> Any:
            return self._sdk(
                self.api.scores.get_many, fields="details,subject", limit=100, cursor=cursor, **query
            )

        return self.read(self.requests.pages(ask, "data", "meta", "cursor"))

    def _traces(self, **query: Any) -> Iterator[Item]:
        for page in self._numbered("traces", orderBy="timestamp.asc", **query):
            for trace in self.requests.expect(page, list[Named]):
                try:
                    yield from self._trace(trace.id)
                except Refused as error:  # one trace must not hold the watermark back for ever
                    if error.status not in (404, *TOO_LARGE):
                        raise
                    yield Rejected(f"{self.name} trace {trace.id}", str(error))

    def _trace(self, id: str) -> Iterator[Item]:
        return self.read([[self.request("GET", f"/api/public/traces/{quote(id, safe='')}")]])

    def _numbered(self, route: str, **query: Any) -> Iterator[list[Any]]:
        for number in count(1):
            reply = self.request(
                "GET", f"/api/public/{route}", params={**query, "page": number, "limit": 100}
            )
            page = self.requests.expect(reply, _NumberedPage)
            yield page.data
            if number >= page.meta.total_pages:
                return


def _has_timed_out(response: Any) -> bool:
    """Whether the database ran out of time or memory. A page that is too large has the same status."""
    return response.status_code == 422 and as_record(response.text).get("error") == "Request timed out"


def _is_own(item: Item) -> bool:
    environment = (isinstance(item, Span) and item.environment) or ""
    return environment.startswith(RESERVED_PREFIX) or environment in OWN_ENVIRONMENTS


def _writable(environment: str | None) -> str:
    return environment if environment and not environment.startswith(RESERVED_PREFIX) else "default"

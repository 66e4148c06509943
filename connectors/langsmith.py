"""LangSmith, through its SDK's REST client. Self-hosted servers before 0.16 have only the v1 query."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import quote

import msgspec
from langsmith import APIConnectionError, APIStatusError, Langsmith

from agentregress.config import Config
from agentregress.config.sources import ServiceSource
from agentregress.connectors.client import NO_ROUTE, Pace, Refused, Unreachable
from agentregress.connectors.service import Item, Named, Note, Service, required
from agentregress.errors import SourceError
from agentregress.times import as_utc

FIELDS = "id,name,run_type,status,start_time,end_time,error,inputs,outputs,extra,tags,trace_id,dotted_order"
V1_FIELDS = f"{FIELDS},app_path,parent_run_id,session_id".split(",")
V2_FIELDS = f"{FIELDS},app_path,parent_run_ids,project_id,metadata,thread_id".upper().split(",")
WEEK = timedelta(days=7)


class _Run(msgspec.Struct):
    trace_id: str
    start_time: datetime
    session_id: str | None = None  # "session" is LangSmith's older word for project


class Connector(Service):
    name = "langsmith"
    longest_window = WEEK  # longer queries have a lower rate limit

    def __init__(self, settings: ServiceSource, config: Config) -> None:
        def variable(name: str) -> str | None:
            return config.variable(f"LANGSMITH_{name}") or config.variable(f"LANGCHAIN_{name}")

        key, workspace = required(variable("API_KEY"), "LANGSMITH_API_KEY"), variable("WORKSPACE_ID")
        host = variable("ENDPOINT") or settings.host or "api.smith.langchain.com"
        super().__init__(settings, host, "LANGSMITH_API_KEY", key)
        self.http.headers.update({"x-api-key": key} | ({"X-Tenant-Id": workspace} if workspace else {}))
        root = self.host.removesuffix("/api/v1").removesuffix("/api")
        self.site = self.site.removesuffix("/api/v1").removesuffix("/api").replace("api.smith.", "smith.")
        # The SDK's own HTTP client follows redirects, and would take the key along.
        client: Any = self.http
        self.api = Langsmith(
            api_key=key, tenant_id=workspace, base_url=root, max_retries=0, http_client=client
        )
        self.legacy, self.v1_pace, self.v2_pace = False, Pace(10, 10), Pace(300, 10)

    @cached_property
    def project_id(self) -> str:
        name = required(self.settings.project, "sources.langsmith.project (or --project)")
        found = self.requests.expect(
            self.request("GET", "/sessions", params={"name": name, "limit": 1}), list[Named]
        )
        if not found:
            raise SourceError(
                f"{self.requests.label} has no project '{name}'. Check it and LANGSMITH_WORKSPACE_ID."
            )
        return found[0].id

    def window(self, start: datetime, end: datetime) -> Iterator[Item]:
        # A filter on the root keeps or drops whole traces.
        query = {"trace_filter": self.settings.filter} if self.settings.filter else {}
        yield from self.read(self._runs(self.project_id, start, end, query))
        period = {"min_created_at": start.isoformat(), "max_created_at": end.isoformat()}
        yield from self.read(self._feedback(session=self.project_id, **period))

    def traces(self, ids: Sequence[str], start: datetime, end: datetime) -> Iterator[Item]:
        for id in ids:
            yield from self.read(
                self._runs(self.project_id, start - WEEK / 2, end + WEEK / 2, {"trace_id": id})
            )

    def item(self, kind: str, id: str, now: datetime) -> Iterator[Item]:
        run = self.requests.expect(self._run(id), _Run)  # a trace has the id of its root run
        project, start = run.session_id or self.project_id, as_utc(run.start_time)
        yield from self.read(
            self._runs(project, start - WEEK / 2, start + WEEK / 2, {"trace_id": run.trace_id})
        )
        yield from self.read(self._feedback(run=run.trace_id))

    def send(self, notes: Sequence[Note], now: datetime) -> None:
        """Post the feedback directly.

        Not `Client.create_feedback`, which drops feedback in silence when trace sampling is set.
        """
        for note in notes:
            verdict = {"score": note.score, "value": note.label, "comment": note.comment}
            body = {
                "id": note.id,
                "key": note.name,
                "run_id": note.target.trace_id,
                "trace_id": note.target.trace_id,
                "session_id": self.project_id,
                "start_time": note.target.started_at.isoformat(),
                "feedback_source": {"type": "model" if note.by_judge else "api"},
                "extend_trace_retention": False,  # the default moves the trace to a dearer tier
            }
            try:
                self.request("POST", "/feedback", json=body | verdict)
            except Refused as error:
                if error.status != 409:
                    raise
                self.request("PATCH", f"/feedback/{note.id}", json=verdict)

    def _run(self, id: str) -> Any:
        if self.settings.project:
            retrieve = self.api.runs.with_raw_response.retrieve_v2
            try:
                return self._sdk(
                    retrieve, run_id=id, project_id=self.project_id, selects=["START_TIME", "TRACE_ID"]
                )
            except Refused as error:
                if error.status not in NO_ROUTE:
                    raise
        # Only the v1 route finds a run without knowing its project.
        return self.request("GET", f"/runs/{quote(id, safe='')}")

    def _runs(
        self, project: str, start: datetime, end: datetime, query: dict[str, str]
    ) -> Iterator[list[Any]]:
        def v2(cursor: str | None) -> Any:
            more = query | ({"cursor": cursor} if cursor else {})
            period = {"min_start_time": start, "max_start_time": end}
            ask = self.api.runs.with_raw_response.query_v2
            return self._sdk(ask, project_ids=[project], selects=V2_FIELDS, page_size=500, **period, **more)

        def v1(cursor: str | None) -> Any:
            body = {"trace" if key == "trace_id" else key: value for key, value in query.items()}
            body |= {"start_time": start.isoformat(), "filter": f'lt(start_time, "{end.isoformat()}")'}
            paging = {"session": [project], "select": V1_FIELDS, "limit": 100, "cursor": cursor}
            return self.request("POST", "/runs/query", self.v1_pace, json=body | paging)

        if not self.legacy:
            try:
                yield from self.requests.pages(v2, "items", "next_cursor")
                return
            except Refused as error:
                if error.status not in NO_ROUTE:
                    raise
                self.legacy = True
        yield from self.requests.pages(v1, "runs", "cursors", "next")

    def _feedback(self, **query: str) -> Iterator[list[Any]]:
        for offset in count(0, 100):
            reply = self.request("GET", "/feedback", params={**query, "limit": 100, "offset": offset})
            yield (page := self.requests.expect(reply, list[Any]))
            if len(page) < 100:
                return

    def _sdk(self, method: Callable[..., Any], **arguments: Any) -> Any:
        def send() -> Any:
            try:
                return method(**arguments).http_response
            except APIStatusError as error:
                return error.response
            except APIConnectionError as error:
                raise Unreachable(str(error)) from None

        return self.requests.call(send, self.v2_pace)

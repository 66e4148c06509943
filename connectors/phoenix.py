"""Phoenix, over plain HTTP: its client exposes neither the cursor nor the order of insertion."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from agentregress.config import Config
from agentregress.config.sources import ServiceSource
from agentregress.connectors.client import Refused
from agentregress.connectors.service import Item, Note, Service, in_batches
from agentregress.conversations.spans import Span
from agentregress.errors import SourceError
from agentregress.store.watermarks import Watermark

PAGE_SIZE = 500


class _Context(msgspec.Struct):
    trace_id: str
    span_id: str


class _Row(msgspec.Struct):
    id: str
    context: _Context

    @property
    def position(self) -> str:
        return f"{self.id} {self.context.span_id}"


class _Page(msgspec.Struct):
    data: list[_Row]
    next_cursor: str | None = None


class Connector(Service):
    name = "phoenix"
    feedback_needs_ids = True
    notes_per_request = 100
    default_since = "1970-01-01"
    longest_window = timedelta.max

    def __init__(self, settings: ServiceSource, config: Config) -> None:
        key = config.variable("PHOENIX_API_KEY")
        host = (
            config.variable("PHOENIX_ENDPOINT")
            or settings.host
            or config.variable("PHOENIX_COLLECTOR_ENDPOINT")
        )
        host = (host or "http://localhost:6006").removesuffix("/v1/traces")
        super().__init__(settings, host, "PHOENIX_API_KEY", key)
        self.project = settings.project or "default"
        if key:
            self.http.headers["Authorization"] = f"Bearer {key}"

    def pull(self, now: datetime, mark: Watermark) -> Iterator[Item | Watermark]:
        """Reads in the order of insertion, so that a span is found however late it arrives."""
        query: dict[str, Any] = {"start_time": mark.first.isoformat(), "attribute": self.settings.filter}
        recent = query | {"start_time": self.resume_at(mark).isoformat()}
        if not self._keeps_order(query):
            yield from self._selected(self._pages("spans", **recent), mark.first, now)
            yield replace(mark, read_to=now)
            return
        cursor = self._cursor(mark.cursor, query)
        if cursor and self.settings.filter:  # a trace that matched may since have gained spans that do not
            yield from self._selected(self._pages("spans", **recent), mark.first, now)
        for page in self._pages("spans", cursor, sort="id", order="asc", **query):
            # The span at the cursor comes again. It may have been pruned since, and must then stay gone.
            yield from self._selected([[row for row in page if not _has_id(row, cursor)]], mark.first, now)
            if page:
                yield (mark := replace(mark, cursor=self.requests.expect(page[-1], _Row).position))
        yield replace(mark, read_to=now)

    def window(self, start: datetime, end: datetime) -> Iterator[Item]:
        period = {"start_time": start.isoformat(), "end_time": end.isoformat()}
        pages = self._pages("spans", attribute=self.settings.filter, **period)
        return self._with_feedback(self._selected(pages, start, end))

    def traces(self, ids: Sequence[str], start: datetime, end: datetime) -> Iterator[Item]:
        return self.read(self._matching("trace_id", ids))

    def item(self, kind: str, id: str, now: datetime) -> Iterator[Item]:
        if kind == "span":
            rows = (row for page in self._matching("span_id", [id]) for row in page)
            id = next((row["context"]["trace_id"] for row in rows), id)
        return self._with_feedback(self.traces([id], now, now))

    def link(self, span: Span) -> str:
        return f"{self.site}/redirects/traces/{quote(span.trace_id, safe='')}"

    def feedback_on(self, spans: Sequence[tuple[str, str, str | None]]) -> Iterator[Item]:
        for place, kind in enumerate(("trace", "span", "session")):
            for ids in in_batches(sorted({id for span in spans if (id := span[place])})):
                query: dict[str, Any] = {f"{kind}_ids": ids}
                try:
                    yield from self.read(self._pages(f"{kind}_annotations", **query))
                except Refused as error:
                    if error.status != 404:  # none of them exists any longer
                        raise

    def send(self, notes: Sequence[Note], now: datetime) -> None:
        for kind in ("session", "trace"):
            data = [
                {
                    f"{kind}_id": note.target.session_id or note.target.trace_id,
                    "name": note.name,
                    "identifier": "agentregress",
                    "annotator_kind": "LLM" if note.by_judge else "CODE",
                    "result": {"label": note.label, "score": note.score, "explanation": note.comment},
                }
                for note in notes
                if bool(note.target.session_id) == (kind == "session")
            ]
            if data:  # without `sync`, an unknown id fails in silence
                self.request("POST", f"/v1/{kind}_annotations", params={"sync": "true"}, json={"data": data})

    def _selected(self, pages: Iterable[list[Any]], start: datetime, end: datetime) -> Iterator[Item]:
        spans = self.read(pages)
        return self.whole_traces(spans, start, end) if self.settings.filter else spans

    def _matching(self, field: str, ids: Sequence[str]) -> Iterator[list[Any]]:
        """Older servers ignore these filters, so the rows are checked too."""
        for page in self._pages("spans", None, **{field: ids}):
            yield [row for row in page if getattr(self.requests.expect(row, _Row).context, field) in ids]

    def _with_feedback(self, items: Iterable[Item]) -> Iterator[Item]:
        ids = []
        for item in items:
            yield item
            if isinstance(item, Span):
                ids.append((item.trace_id, item.span_id, item.session_id))
        yield from self.feedback_on(ids)

    def _cursor(self, position: str | None, query: dict[str, Any]) -> str | None:
        """The id of the last span read, if it still names that span: a server that was reset reuses ids."""
        if not position:
            return None
        id = position.split()[0]
        page = self._first(cursor=id, order="asc", **query)
        return id if [row.position for row in page.data] == [position] else None

    def _keeps_order(self, query: dict[str, Any]) -> bool:
        """Whether the server sorts as asked.

        Older servers ignore `order`, and then a cursor would lead away from the new spans.
        """
        first, last = self._first(order="asc", **query), self._first(order="desc", **query)
        return not first.next_cursor or first.data != last.data

    def _first(self, **query: Any) -> _Page:
        return self.requests.expect(self._get("spans", sort="id", limit=1, **query), _Page)

    def _pages(self, route: str, cursor: str | None = None, **query: Any) -> Iterator[list[Any]]:
        return self.requests.pages(
            lambda at: self._get(route, cursor=at, limit=PAGE_SIZE, **query),
            "data",
            "next_cursor",
            cursor=cursor,
        )

    def _get(self, route: str, **query: Any) -> Any:
        try:
            return self.request("GET", f"/v1/projects/{quote(self.project, safe='')}/{route}", params=query)
        except Refused as error:
            if error.status == 404 and route == "spans":
                raise SourceError(
                    f"{self.requests.label} has no project '{self.project}'. Set sources.phoenix.project."
                ) from None
            raise


def _has_id(row: Any, id: str | None) -> bool:
    return id is not None and isinstance(row, dict) and row.get("id") == id

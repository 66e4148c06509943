"""Loopback fakes of Langfuse, LangSmith and Arize.

    with running(Langfuse(), monkeypatch) as service:     # sets the keys and the host in the environment
        service.add(Session("s1").exchange(at, "Hi", "Hello"))
        service.down = True

Each pages newest first and filters by time as the real one does. tests/sources/test_contracts.py holds them
to the vendors' own definitions.
"""

import json
import re
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from support.server import Response, serve

PUBLIC, SECRET = "pk-public-4417", "sk-secret-9052"
PROJECT_ID = "5b0f1c1e-7a53-4c57-9f0b-3d1f6f1c2a10"
_BEYOND_CORE = {"name", "input", "output", "sessionId", "userId", "environment", "isRootObservation", "tags"}


@contextmanager
def running(fake, monkeypatch):
    with serve(fake.answer) as server:
        fake.url, fake.requests = server.url, server.requests
        for name, value in fake.environment().items():
            monkeypatch.setenv(name, value)
        yield fake


def _time(text, default=None):
    return datetime.fromisoformat(text) if text else default


def _within(moment, start, end):
    return (not start or _time(start) <= moment) and (not end or moment < _time(end))


def _holds(condition, cell):
    """A Langfuse condition, on one cell of one row."""
    if condition["operator"] == "=":
        return cell == condition["value"]
    assert condition["operator"] == "any of"
    return not set(condition["value"]).isdisjoint(cell if condition["type"] == "arrayOptions" else [cell])


class Fake:
    settings = {"project": "support", "retries": 1}

    def __init__(self, legacy=False):
        self.legacy = legacy  # an older self-hosted server
        self.steps, self.ratings, self.replies = {}, [], []
        self.written = {}  # verdicts, under the key by which the real service overwrites
        self.page_size, self.empty_pages, self.down = 1000, False, False
        self.faults = {}  # the number of a request for spans, from 1 -> the Response that it gets
        self.span_requests = 0

    def add(self, steps):
        self.steps.update({step.id: step for step in steps})

    def rate(self, trace, value, at):
        self.ratings.append({"id": str(uuid4()), "trace": trace, "value": value, "at": at})

    def rate_thread(self, thread, value, at):
        self.ratings.append({"id": str(uuid4()), "trace": None, "thread": thread, "value": value, "at": at})

    def answer(self, request):
        if self.down:
            return Response({"message": "down"}, 503, {"Retry-After": 0})
        if not self.admits(request.headers):
            return Response({"message": f"bad credentials: {dict(request.headers)}"}, 401)
        reply = self.route(request, {name: values[0] for name, values in request.query.items()})
        self.replies.append((request, reply))
        return Response({"message": "not found"}, 404) if reply is None else reply

    def page(self, keep, cursor, render):
        """`render(steps, next_cursor)` for one page, or the fault that is due."""
        self.span_requests += 1
        if self.span_requests in self.faults:
            return self.faults[self.span_requests]
        if self.empty_pages and not (cursor or "").startswith("after-gap"):
            return render([], f"after-gap{cursor or 0}")
        start = int((cursor or "0").removeprefix("after-gap"))
        steps = sorted(filter(keep, self.steps.values()), key=lambda step: step.start, reverse=True)
        end = start + self.page_size
        return render(steps[start:end], str(end) if end < len(steps) else None)


class Langfuse(Fake):
    name = "langfuse"
    TIMED_OUT = Response({"message": "Choose a shorter date range.", "error": "Request timed out"}, 422)
    TOO_LARGE = Response({"message": "The response is too large.", "error": "PayloadTooLargeError"}, 422)
    longest_query = None  # its database times out on a longer period

    def environment(self):
        return {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": PUBLIC, "LANGFUSE_SECRET_KEY": SECRET}

    def admits(self, headers):
        return headers["Authorization"] == "Basic " + b64encode(f"{PUBLIC}:{SECRET}".encode()).decode()

    def labels(self):
        return [score["value"] for score in self.written.values()]

    def route(self, request, query):
        path = request.path.removeprefix("/api/public/")
        if path == "projects":
            organization = {"id": "org", "name": "Shop"}
            return {
                "data": [{"id": PROJECT_ID, "name": "support", "metadata": {}, "organization": organization}]
            }
        if path == "scores":
            return self.store_scores(request.json)
        return self.legacy_route(path, query) if self.legacy else self.current_route(path, query)

    def current_route(self, path, query):
        conditions = json.loads(query.get("filter", "[]"))
        # A condition takes the place of the plain parameter for its column.
        conditions += [
            {"column": column, "operator": "=", "value": query[column]}
            for column in ("traceId", "sessionId", "environment")
            if column in query and all(one["column"] != column for one in conditions)
        ]

        def keep(step):
            # Only a root has the trace's name, unless the application passes it down.
            row = self.observation(step) | {"traceName": None if step.parent else step.name}
            in_time = _within(step.start, query.get("fromStartTime"), query.get("toStartTime"))
            return in_time and all(_holds(one, row[one["column"]]) for one in conditions)

        def render(steps, cursor):
            rows = list(map(self.observation, steps))
            if not {"io", "basic"} <= set(query["fields"].split(",")):
                rows = [{name: row[name] for name in row.keys() - _BEYOND_CORE} for row in rows]
            return {"data": rows, "meta": {"cursor": cursor} if cursor else {}}

        if path == "v2/observations":
            limit = self.longest_query
            if limit and _time(query["toStartTime"]) - _time(query["fromStartTime"]) > limit:
                return self.TIMED_OUT
            return self.page(keep, query.get("cursor"), render)
        if path == "v3/scores":
            return {"data": self.scores(query), "meta": {"limit": 100}}
        return None

    def legacy_route(self, path, query):
        def numbered(rows, size):
            number = int(query["page"])
            meta = {
                "page": number,
                "limit": size,
                "totalItems": len(rows),
                "totalPages": -(-len(rows) // size),
            }
            return {"data": rows[(number - 1) * size : number * size], "meta": meta}

        if path == "traces":
            roots = [
                step
                for step in sorted(self.steps.values(), key=lambda step: step.start)
                if not step.parent
                and _within(step.start, query.get("fromTimestamp"), query.get("toTimestamp"))
                and query.get("sessionId", step.session) == step.session
                and query.get("name", step.name) == step.name
            ]
            return numbered(list(map(self.trace, roots)), self.page_size)
        if path.startswith("traces/") and (root := self.steps.get(path.removeprefix("traces/"))):
            steps = [step for step in self.steps.values() if step.parent and step.trace == root.trace]
            details = {"observations": list(map(self.old_observation, steps))}
            return self.trace(root) | details | {"scores": self.scores({"traceId": root.trace})}
        return numbered(self.scores(query), 100) if path == "v2/scores" else None

    def observation(self, step):
        def text(value):
            return value if value is None or isinstance(value, str) else json.dumps(value)

        return {
            **dict.fromkeys(["modelId", "inputPrice", "outputPrice", "totalPrice"]),
            "id": step.id,
            "traceId": step.trace,
            "projectId": PROJECT_ID,
            "parentObservationId": step.parent,
            "isRootObservation": not step.parent,
            "type": {"llm": "GENERATION", "tool": "TOOL"}.get(step.kind, "SPAN"),
            "name": step.name,
            "startTime": step.start.isoformat(),
            "endTime": step.end and step.end.isoformat(),
            "input": text(step.input),
            "output": text(step.output),
            "sessionId": step.session,
            "userId": step.user,
            "environment": step.environment,
            "tags": step.tags,
        }

    def old_observation(self, step):
        blank = """completionStartTime model version statusMessage parentObservationId promptId promptName
            promptVersion calculatedInputCost calculatedOutputCost calculatedTotalCost latency
            timeToFirstToken"""
        row = self.observation(step) | dict.fromkeys(blank.split())
        row |= {name: {} for name in ("modelParameters", "metadata", "usageDetails", "costDetails")}
        row |= {"input": step.input, "output": step.output, "level": "DEFAULT"}
        row["usage"] = {"input": 0, "output": 0, "total": 0, "unit": None}
        return {name: row[name] for name in row.keys() - {"sessionId", "userId", "isRootObservation", "tags"}}

    def trace(self, root):
        return {
            "id": root.trace,
            "timestamp": root.start.isoformat(),
            "name": root.name,
            "input": root.input,
            "output": root.output,
            "sessionId": root.session,
            "userId": root.user,
            "release": None,
            "version": None,
            "tags": root.tags,
            "public": False,
            "environment": root.environment,
            "htmlPath": f"/project/{PROJECT_ID}/traces/{root.trace}",
        }

    def scores(self, query):
        def row(id, name, value, at, kind, target):
            times = dict.fromkeys(["timestamp", "createdAt", "updatedAt"], at.isoformat())
            common = {"id": id, "name": name, "value": value, "source": "API", "environment": "production"}
            common |= times | {"dataType": "CATEGORICAL" if isinstance(value, str) else "NUMERIC"}
            if self.legacy:
                blank = dict.fromkeys(["authorUserId", "comment", "configId", "queueId"])
                return common | blank | {f"{kind}Id": target, "metadata": {}}
            return common | {"projectId": PROJECT_ID, "subject": {"kind": kind, "id": target}}

        scores = [(r["id"], "thumbs", r["value"], r["at"], "trace", r["trace"]) for r in self.ratings]
        for score in self.written.values():
            kind = "session" if score.get("sessionId") else "trace"
            scores.append(
                (
                    score["id"],
                    score["name"],
                    score["value"],
                    _time(score["timestamp"]),
                    kind,
                    score[f"{kind}Id"],
                )
            )
        return [
            row(id, name, value, at, kind, target)
            for id, name, value, at, kind, target in scores
            if _within(at, query.get("fromTimestamp"), query.get("toTimestamp"))
            and target in query.get("traceId", query.get("sessionId", target)).split(",")
        ]

    def store_scores(self, body):
        if isinstance(body, list) == self.legacy:
            return Response({"message": "Invalid request data"}, 400)
        for score in [body] if self.legacy else body:
            assert bool(score.get("traceId")) != bool(score.get("sessionId"))
            if (score.get("environment") or "").startswith("langfuse"):
                return Response({"message": "Invalid request data"}, 400)
            key = score["id"], score["name"], _time(score["timestamp"]).date()
            self.written[key] = score | {"environment": score.get("environment") or "default"}
        return {"id": body["id"]} if self.legacy else Response({"message": "accepted"}, 202)


class LangSmith(Fake):
    name = "langsmith"

    def environment(self):
        return {"LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": SECRET}

    def admits(self, headers):
        return headers["x-api-key"] == SECRET

    def labels(self):
        return [feedback["value"] for feedback in self.written.values()]

    def route(self, request, query):
        path, id = request.path, request.path.rpartition("/")[2]
        if path == "/sessions":
            return [{"id": PROJECT_ID, "name": "support"}] if query["name"] == "support" else []
        if path == "/api/v2/runs/query" and not self.legacy:
            body = request.json

            def render(steps, cursor):
                return {"items": [self.run(step, body["selects"]) for step in steps], "next_cursor": cursor}

            return self.runs(
                body, body["min_start_time"], body["max_start_time"], body.get("trace_id"), render
            )
        if path == "/runs/query":
            body = request.json

            def render(steps, cursor):
                return {"runs": list(map(self.old_run, steps)), "cursors": {"next": cursor}}

            return self.runs(
                body, body["start_time"], body["filter"].split('"')[1], body.get("trace"), render
            )
        if path == f"/api/v2/runs/{id}" and id in self.steps and not self.legacy:
            return self.run(self.steps[id], request.query["selects"])
        if path == f"/runs/{id}" and id in self.steps:
            return self.old_run(self.steps[id])
        if path.startswith("/feedback"):
            return self.feedback(query) if request.method == "GET" else self.store_feedback(request, id)
        return None

    def runs(self, body, start, end, trace, render):
        def keep(step):
            return _within(step.start, start, end) and trace in (None, step.trace)

        return self.page(keep, body.get("cursor"), render)

    def fields(self, step):
        inputs, outputs = {"input": step.input}, {"output": step.output}
        if step.kind == "llm":
            inputs, outputs = {"messages": step.input}, {"choices": [{"message": step.output}]}
        if step.kind == "tool":
            inputs = step.input
        metadata = {"thread_id": step.session, "user_id": step.user}
        return {
            "id": step.id,
            "trace_id": step.trace,
            "name": step.name,
            "start_time": step.start.isoformat(),
            "end_time": step.end and step.end.isoformat(),
            "inputs": inputs,
            "outputs": outputs if step.end else None,
            "tags": step.tags,
            "extra": {"metadata": {name: value for name, value in metadata.items() if value}},
            "app_path": f"/o/shop/projects/p/{PROJECT_ID}/r/{step.id}",
        }

    def run(self, step, selects):
        from langsmith.types import Run, RunSelectField

        assert set(selects) <= set(RunSelectField.__args__)
        row = self.fields(step) | {
            "run_type": step.kind.upper(),
            "status": "SUCCESS" if step.end else "PENDING",
            "parent_run_ids": [step.parent] if step.parent else [],
            "thread_id": step.session,
            "project_id": PROJECT_ID,
        }
        assert row.keys() <= Run.model_fields.keys()
        Run.model_validate(row)
        return {name: value for name, value in row.items() if name.upper() in selects}

    def old_run(self, step):
        from langsmith.schemas import Run

        row = self.fields(step) | {
            "run_type": step.kind,
            "parent_run_id": step.parent,
            "session_id": PROJECT_ID,
        }
        row["start_time"] = step.start.astimezone(UTC).replace(tzinfo=None).isoformat()
        Run(**row)
        return row

    def feedback(self, query):
        from langsmith.schemas import Feedback

        given = [
            {
                "id": r["id"],
                "run_id": r["trace"],
                "feedback_thread_id": r.get("thread"),
                "key": "thumbs",
                "score": r["value"],
                "created_at": r["at"].isoformat(),
            }
            for r in self.ratings
        ]
        rows = [
            row | {"trace_id": row["run_id"], "session_id": PROJECT_ID, "modified_at": row["created_at"]}
            for row in given + [one | {"created_at": one["start_time"]} for one in self.written.values()]
            if _within(_time(row["created_at"]), query.get("min_created_at"), query.get("max_created_at"))
            and query.get("run", row["run_id"]) == row["run_id"]
        ]
        for row in rows:
            Feedback(**row)
        return rows[int(query["offset"]) :][: int(query["limit"])]

    def store_feedback(self, request, id):
        from langsmith.schemas import FeedbackCreate

        if request.method == "PATCH":
            self.written[id] |= request.json
            return self.written[id]
        feedback = FeedbackCreate(**request.json)
        if str(feedback.run_id) not in self.steps:
            return None
        if str(feedback.id) in self.written:
            return Response({"detail": "exists"}, 409)
        self.written[str(feedback.id)] = request.json
        return request.json


class Arize(Fake):
    name = "arize"

    def __init__(self):
        super().__init__()
        self.configs = set()
        self.indexed_to = None  # queries by time use an index that is up to 12 hours behind

    def environment(self):
        return {"ARIZE_API_HOST": self.url, "ARIZE_API_KEY": SECRET}

    def admits(self, headers):
        return headers["Authorization"] == f"Bearer {SECRET}"

    def labels(self):
        return [value["label"] for value in self.written.values()]

    def route(self, request, query):
        if request.path == "/v2/projects":
            project = {"id": PROJECT_ID, "name": "support", "space_id": "space"}
            return {"projects": [project], "pagination": {"has_more": False}}
        if request.path == "/v2/annotation-configs":
            known = request.json["name"] in self.configs
            self.configs.add(request.json["name"])
            return Response({}, 409 if known else 201)
        if request.path == "/v2/spans/annotate":
            return self.annotate(request.json)
        return self.spans(request.json, query) if request.path == "/v2/spans" else None

    def spans(self, body, query):
        column, _, values = body.get("filter", "").partition(" ")

        def keep(step):
            row = {
                "context.span_id": step.id,
                "context.trace_id": step.trace,
                "attributes.user.id": step.user,
            }
            in_time = _time(body["start_time"]) <= step.start <= _time(body["end_time"])
            in_time = in_time and step.start <= (self.indexed_to or step.start)
            return step.end and in_time and (not column or row[column] in re.findall("'(.*?)'", values))

        def render(steps, cursor):
            pagination = {"has_more": bool(cursor)} | ({"next_cursor": cursor} if cursor else {})
            return {"spans": list(map(self.span, steps)), "pagination": pagination}

        return self.page(keep, query.get("cursor"), render)

    def span(self, step):
        attributes = {"session.id": step.session, "user.id": step.user, "tag.tags": step.tags or None}
        if step.kind == "llm":
            for side, messages in (("input", step.input), ("output", [step.output])):
                for number, message in enumerate(messages):
                    prefix = f"llm.{side}_messages.{number}.message."
                    attributes |= {
                        prefix + name: message.get(name) for name in ("role", "content", "tool_call_id")
                    }
                    for place, call in enumerate(message.get("tool_calls", [])):
                        fields = {"id": call["id"]} | {
                            f"function.{k}": v for k, v in call["function"].items()
                        }
                        attributes |= {
                            f"{prefix}tool_calls.{place}.tool_call.{k}": v for k, v in fields.items()
                        }
        else:
            input = step.input if isinstance(step.input, str) else json.dumps(step.input)
            attributes |= {"input.value": input, "output.value": step.output}
        annotations = [{"name": "thumbs", "score": r["value"]} for r in self.ratings if r["trace"] == step.id]
        return {
            "name": step.name,
            "context": {"trace_id": step.trace, "span_id": step.id},
            "kind": step.kind.upper(),
            "parent_id": step.parent,
            "start_time": step.start.isoformat(),
            "end_time": step.end.isoformat(),
            "attributes": {name: value for name, value in attributes.items() if value is not None},
            "annotations": annotations + [value for (id, _), value in self.written.items() if id == step.id],
        }

    def annotate(self, body):
        start, end = _time(body["start_time"]), _time(body["end_time"])
        records = {record["record_id"]: record["values"] for record in body["annotations"]}
        names = {value["name"] for values in records.values() for value in values}
        if (
            end - start > timedelta(days=31)
            or len(records) < len(body["annotations"])
            or names - self.configs
        ):
            return Response({"title": "invalid"}, 400)
        if not all(id in self.steps and start <= self.steps[id].start <= end for id in records):
            return None
        self.written |= {(id, value["name"]): value for id, values in records.items() for value in values}
        return Response(b"", 202)

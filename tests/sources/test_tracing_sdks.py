"""The vendors' real tracing SDKs record a chat to a loopback collector, and we read it back."""

import gzip
import json
import os
import subprocess
import sys
from base64 import b64decode
from collections import defaultdict
from datetime import UTC, datetime
from email import message_from_bytes

import pytest

from agentregress.replay_marks import ATTRIBUTE, TAG
from support import shop
from support.server import Response, serve
from support.services import PROJECT_ID, Langfuse, running


def record(recorder, answer, *arguments, **variables):
    with serve(answer) as collector:
        command = [sys.executable, shop.__file__, recorder, collector.url, *arguments]
        subprocess.run(command, check=True, timeout=120, env=os.environ | variables)
    return [request for request in collector.requests if request.method != "GET"]


def check(conversations):
    assert conversations.keys() == {"s1"}
    chat = conversations["s1"]
    assert [(message.role, message.content) for message in chat.messages] == shop.OUTLINE
    assert [(call.name, call.arguments) for call in chat.messages[2].tool_calls] == [
        ("get_order", {"order": 7})
    ]
    assert (chat.user_id, len(chat.trace_ids), chat.incomplete) == ("customer-1", 2, [])
    assert chat.metadata.items() - {("user_id", "customer-1")} == shop.METADATA.items()


def record_langfuse(**variables):
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    requests = record("langfuse", lambda request: Response(b""), **variables)
    bodies = [
        gzip.decompress(r.body) if r.headers["Content-Encoding"] == "gzip" else r.body for r in requests
    ]
    return [MessageToDict(ExportTraceServiceRequest.FromString(body)) for body in bodies]


@pytest.fixture(scope="module")
def langfuse_exports():
    return record_langfuse()


def values_of(holder):
    return {one["key"]: next(iter(one["value"].values())) for one in holder["attributes"]}


def as_observation(span, resource):
    """As a Langfuse server serves a span that its SDK sent."""
    attributes, prefix = values_of(span), "langfuse.trace.metadata."
    own = {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
    ids = {
        name: b64decode(span.get(name, "")).hex() or None for name in ("spanId", "traceId", "parentSpanId")
    }
    times = {
        f"{end}Time": datetime.fromtimestamp(int(span[f"{end}TimeUnixNano"]) / 1e9, UTC).isoformat()
        for end in ("start", "end")
    }
    return times | {
        "id": ids["spanId"],
        "traceId": ids["traceId"],
        "parentObservationId": ids["parentSpanId"],
        "projectId": PROJECT_ID,
        "name": span["name"],
        "type": attributes["langfuse.observation.type"].upper(),
        "input": attributes.get("langfuse.observation.input"),
        "output": attributes.get("langfuse.observation.output"),
        "sessionId": attributes.get("session.id"),
        "userId": attributes.get("user.id"),
        "environment": attributes.get("langfuse.environment", "default"),
        "metadata": own | {"resourceAttributes": values_of(resource), "scope": {"name": "langfuse-sdk"}},
    }


def pull_langfuse(exports, cli, monkeypatch):
    rows = [
        as_observation(span, batch["resource"])
        for export in exports
        for batch in export["resourceSpans"]
        for scope in batch["scopeSpans"]
        for span in scope["spans"]
    ]
    with running(Langfuse(), monkeypatch) as service:
        service.faults = {1: Response({"data": rows, "meta": {}})}
        return cli("ingest", "langfuse")


def test_what_the_langfuse_sdk_sent_reads_as_an_otlp_file(langfuse_exports, cli, write, stored):
    assert cli("ingest", write("otlp.json", langfuse_exports)).code == 0
    check(stored())


def test_what_the_langfuse_sdk_sent_reads_through_the_api(langfuse_exports, cli, stored, monkeypatch):
    assert pull_langfuse(langfuse_exports, cli, monkeypatch).code == 0
    check(stored())


@pytest.mark.parametrize(
    "variables",
    [{"LANGFUSE_TRACING_ENVIRONMENT": TAG}, {"OTEL_RESOURCE_ATTRIBUTES": f"team=shop,{ATTRIBUTE}=true"}],
)
def test_what_the_langfuse_sdk_sent_in_a_replay_is_left_out(variables, cli, write, stored, monkeypatch):
    exports = record_langfuse(**variables)
    from_file = cli("ingest", write("otlp.json", exports), "--db", "other.duckdb")
    for done in (from_file, pull_langfuse(exports, cli, monkeypatch)):
        assert (done.code, done.out[:15], "Left out 1 conversation" in done.err) == (
            0,
            "0 conversations",
            True,
        )
    assert stored() == {}


def record_langsmith(*tags):
    runs = defaultdict(dict)
    for request in record("langsmith", lambda request: {"version": "0.16.0"}, *tags):
        assert request.path == "/runs/multipart"
        form = message_from_bytes(
            f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body
        )
        for part in form.get_payload():
            _, id, *field = part.get_param("name", header="Content-Disposition").split(".")
            value = json.loads(part.get_payload(decode=True))
            runs[id] |= {field[0]: value} if field else {k: v for k, v in value.items() if v is not None}
    return list(runs.values())


def test_what_the_langsmith_sdk_sent_reads_back(cli, write, stored):
    assert cli("ingest", write("runs.json", record_langsmith())).code == 0
    check(stored())


def test_what_the_langsmith_sdk_sent_in_a_replay_is_left_out(cli, write, stored):
    assert "Left out 1 conversation" in cli("ingest", write("runs.json", record_langsmith(TAG))).err
    assert stored() == {}

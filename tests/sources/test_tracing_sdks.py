"""The vendors' real tracing SDKs record a chat to a loopback collector, and we read it back."""

import gzip
import json
import subprocess
import sys
from base64 import b64decode
from collections import defaultdict
from datetime import UTC, datetime
from email import message_from_bytes

import pytest

from support import shop
from support.server import Response, serve
from support.services import PROJECT_ID, Langfuse, running


def record(recorder, answer):
    with serve(answer) as collector:
        subprocess.run([sys.executable, shop.__file__, recorder, collector.url], check=True, timeout=120)
    return [request for request in collector.requests if request.method != "GET"]


def check(conversations):
    assert conversations.keys() == {"s1"}
    chat = conversations["s1"]
    assert [(message.role, message.content) for message in chat.messages] == shop.OUTLINE
    assert [(call.name, call.arguments) for call in chat.messages[2].tool_calls] == [
        ("get_order", {"order": 7})
    ]
    assert (chat.user_id, len(chat.trace_ids), chat.incomplete) == ("customer-1", 2, [])


@pytest.fixture(scope="module")
def langfuse_exports():
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    requests = record("langfuse", lambda request: Response(b""))
    bodies = [
        gzip.decompress(r.body) if r.headers["Content-Encoding"] == "gzip" else r.body for r in requests
    ]
    return [MessageToDict(ExportTraceServiceRequest.FromString(body)) for body in bodies]


def as_observation(span):
    """As a Langfuse server serves a span that its SDK sent."""
    attributes = {one["key"]: next(iter(one["value"].values())) for one in span["attributes"]}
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
    }


def test_what_the_langfuse_sdk_sent_reads_as_an_otlp_file(langfuse_exports, cli, write, stored):
    assert cli("ingest", write("otlp.json", langfuse_exports)).code == 0
    check(stored())


def test_what_the_langfuse_sdk_sent_reads_through_the_api(langfuse_exports, cli, stored, monkeypatch):
    resources = [resource for export in langfuse_exports for resource in export["resourceSpans"]]
    spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
    with running(Langfuse(), monkeypatch) as service:
        service.faults = {1: Response({"data": list(map(as_observation, spans)), "meta": {}})}
        assert cli("ingest", "langfuse").code == 0
    check(stored())


def test_what_the_langsmith_sdk_sent_reads_back(cli, write, stored):
    runs = defaultdict(dict)
    for request in record("langsmith", lambda request: {"version": "0.16.0"}):
        assert request.path == "/runs/multipart"
        form = message_from_bytes(
            f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body
        )
        for part in form.get_payload():
            _, id, *field = part.get_param("name", header="Content-Disposition").split(".")
            value = json.loads(part.get_payload(decode=True))
            runs[id] |= {field[0]: value} if field else {k: v for k, v in value.items() if v is not None}
    assert cli("ingest", write("runs.json", list(runs.values()))).code == 0
    check(stored())

"""The fakes, and what we send them, agree with the vendors' own definitions.

The LangSmith fake checks each body against the SDK's types as it runs.
"""

from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
import yaml

from agentregress.config import Config
from agentregress.connectors.service import Note, Target
from agentregress.connectors.uris import connect, with_settings
from support.services import Arize, Langfuse, running
from support.traffic import Session

NOW = datetime(2026, 3, 2, tzinfo=UTC)


def exercise(fake, monkeypatch, **selection):
    """Every request and reply of a pull and a write-back."""
    steps = Session("s1").exchange(
        NOW - timedelta(hours=1), "Where is order 7?", "Shipped.", tool="get_order"
    )
    root, fake.page_size = steps[0], 3
    fake.add(steps)
    fake.rate(root.trace, 0.5, root.start)
    with running(fake, monkeypatch):
        service = connect(fake.name, with_settings(Config(), fake.name, project="support", **selection))
        assert len(list(service.window(NOW - timedelta(days=1), NOW))) > len(steps)
        service.send(
            [Note("id", "name", "fail", "why", False, Target(root.trace, root.id, "s1", root.start))], NOW
        )
        service.close()
    return [(request, reply) for request, reply in fake.replies if reply is not None]


def as_json_schema(node):
    """OpenAPI 3.0 says `nullable` where JSON Schema has a type."""
    if isinstance(node, list):
        return [as_json_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    plain = {key: as_json_schema(value) for key, value in node.items()}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain


@pytest.fixture(scope="module")
def spec(shared):
    return as_json_schema(yaml.load(shared("specs/langfuse-openapi.yml").read_text(), yaml.CSafeLoader))


@pytest.mark.parametrize("legacy", [False, True])
def test_langfuse_requests_and_replies_fit_its_openapi_file(spec, legacy, monkeypatch):
    checked = set()
    for request, reply in exercise(Langfuse(legacy), monkeypatch, trace_name="support"):
        path = "/api/public/traces/{traceId}" if "/traces/" in request.path else request.path
        operation = spec["paths"][path][request.method.lower()]
        if request.method == "GET":
            assert request.query.keys() <= {
                parameter["name"] for parameter in operation.get("parameters", [])
            }
            bodies, definition = [reply], operation["responses"]["200"]
        else:  # the file is older than the SDK, which sends a list of these
            bodies = request.json if isinstance(request.json, list) else [request.json]
            definition = operation["requestBody"]
        schema = definition["content"]["application/json"]["schema"] | {"components": spec["components"]}
        for body in bodies:
            jsonschema.Draft202012Validator(schema).validate(body)
        checked.add(path.removeprefix("/api/public/"))
    reads = {"traces", "traces/{traceId}", "v2/scores"} if legacy else {"v2/observations", "v3/scores"}
    assert checked == {"projects", "scores", *reads}


def test_arize_requests_and_replies_fit_its_sdks_types(monkeypatch):
    from arize._generated import api_client as sdk

    shapes = {
        "/v2/projects": (None, sdk.ListProjectsResponse),
        "/v2/spans": (sdk.ListSpansRequest, sdk.ListSpansResponse),
        "/v2/spans/annotate": (sdk.AnnotateSpansRequest, None),
        "/v2/annotation-configs": (sdk.CreateCategoricalAnnotationConfigRequest, None),
    }
    exchanges = exercise(Arize(), monkeypatch, filter="attributes.user.id = 'customer-1'")
    assert {request.path for request, _ in exchanges} == shapes.keys()
    for request, reply in exchanges:
        for shape, body in zip(shapes[request.path], (request.body and request.json, reply), strict=True):
            if shape:
                assert body.keys() <= shape.model_fields.keys()
                shape.from_dict(body)

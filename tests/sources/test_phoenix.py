"""Against a real Phoenix, with spans from OpenInference's instrumentation of the OpenAI SDK."""

import os
import subprocess
import time
from datetime import timedelta
from uuid import uuid4

import httpx2
import pytest
from msgspec.structs import replace

from agentregress import times
from agentregress.config import load_config
from agentregress.connectors import phoenix
from agentregress.pipelines.writeback import write_back
from agentregress.store.database import Store
from agentregress.store.watermarks import save_watermark, watermarks
from support import shop
from support.server import serve

URL = os.environ.get("AGENTREGRESS_TEST_PHOENIX")
pytestmark = pytest.mark.skipif(not URL, reason="needs a Phoenix server: run it under .ci/phoenix")


class Project:
    def __init__(self, http):
        self.http, self.name, self.session = http, f"shop {uuid4().hex}", uuid4().hex

    def get(self, route, **query):
        return self.http.get(f"/v1/projects/{self.name}/{route}", params=query).json()["data"]

    def post(self, path, data):
        self.http.post(path, params={"sync": "true"}, json={"data": data}).raise_for_status()

    def wait_for(self, number):
        """Phoenix stores spans a moment after it has accepted them."""
        for _ in range(600):
            reply = self.http.get(f"/v1/projects/{self.name}/spans")
            if reply.is_success and len(spans := reply.json()["data"]) >= number:
                return spans
            time.sleep(0.05)
        pytest.fail("Phoenix did not store the spans")

    def record_chat(self):
        with serve(lambda request: shop.completion(request.json["messages"])) as model:
            command = [shop.__file__, "openinference", URL, model.url, self.name, self.session]
            subprocess.run(
                [os.environ["AGENTREGRESS_TEST_PHOENIX_PYTHON"], *command], check=True, timeout=120
            )
        self.spans = self.wait_for(6)


@pytest.fixture
def project(write, monkeypatch):
    monkeypatch.setattr(phoenix, "PAGE_SIZE", 3)
    with httpx2.Client(base_url=URL) as http:
        made = Project(http)
        made.record_chat()
        write(
            "agentregress.yaml",
            {"sources": {"phoenix": {"host": URL, "project": made.name, "write_back": True}}},
        )
        yield made


def test_pulls_are_faithful_and_find_late_spans_and_feedback(project, cli, stored, outlines):
    assert list(cli("ingest", "--json").json.values()) == [1, 0, 0, 0]
    assert outlines() == {project.session: shop.OUTLINE}
    assert stored()[project.session].incomplete == []
    assert (stored()[project.session].user_id, stored()[project.session].metadata) == (
        "customer-1",
        shop.METADATA,
    )
    assert list(cli("ingest", "--json").json.values()) == [0, 0, 0, 0]

    last, long_ago = project.spans[0], (times.now() - timedelta(days=45)).isoformat()
    late = {
        "name": "answer",
        "context": {"trace_id": uuid4().hex, "span_id": uuid4().hex[:16]},
        "span_kind": "AGENT",
        "status_code": "OK",
        "start_time": long_ago,
        "end_time": long_ago,
        "attributes": {"input.value": "Anyone there?", "output.value": "Yes."},
    }
    project.post(f"/v1/projects/{project.name}/spans", [late])
    project.wait_for(7)
    for kind, id in (last["context"] | {"session_id": project.session}).items():
        rating = {kind: id, "name": kind, "annotator_kind": "HUMAN", "result": {"score": 0}}
        project.post(f"/v1/{kind.removesuffix('_id')}_annotations", [rating])

    assert list(cli("ingest", "--json").json.values()) == [1, 1, 0, 0]
    assert outlines()[late["context"]["trace_id"]] == [("user", "Anyone there?"), ("assistant", "Yes.")]
    assert sorted(one.name for one in stored()[project.session].feedback) == [
        "session_id",
        "span_id",
        "trace_id",
    ]

    # After a reset of the server, the saved id belongs to another span.
    with Store().write() as db:
        [mark] = watermarks(db)
        save_watermark(db, replace(mark, cursor=f"{mark.cursor.split()[0]} another"))
    assert list(cli("ingest", "--json").json.values()) == [0, 0, 2, 0]


def test_the_last_span_that_was_read_does_not_come_back_after_a_prune(project, cli, stored):
    cli("ingest")
    assert cli("prune", "--older-than", "0d", "--json").json["conversations"] == 1
    cli("ingest")
    assert stored() == {}


def test_uris_backfills_filters_and_wrong_names(project, cli, outlines):
    assert cli("ingest", f"phoenix://span/{project.spans[-1]['context']['span_id']}").code == 0
    assert outlines() == {project.session: shop.OUTLINE[:5]}
    assert cli("ingest", f"phoenix://project/{project.name}").code == 0
    assert outlines() == {project.session: shop.OUTLINE}
    assert cli("ingest", "phoenix", "--since", "1h", "--filter", "user.id:customer-1").code == 0
    assert cli("ingest", "phoenix", "--since", "1h", "--filter", "user.id:nobody").code == 2
    assert cli("ingest", "phoenix", "--until", "1h").code == 2
    wrong = cli("ingest", "phoenix", "--project", "shpo")
    assert wrong.code == 2
    assert "has no project 'shpo'" in wrong.err


def test_a_filter_that_one_span_matches_brings_its_whole_trace_and_no_other(project, cli, outlines):
    trace, root, now = uuid4().hex, uuid4().hex[:16], times.now().isoformat()

    def add(kind, id, parent, attributes):
        span = {"name": "refund", "context": {"trace_id": trace, "span_id": id}, "parent_id": parent}
        span |= {"span_kind": kind, "status_code": "OK", "start_time": now, "end_time": now}
        known = len(project.get("spans"))
        project.post(f"/v1/projects/{project.name}/spans", [span | {"attributes": attributes}])
        project.wait_for(known + 1)

    add("TOOL", uuid4().hex[:16], root, {"input.value": '{"order": 1}', "output.value": "first"})
    add("AGENT", root, None, {"input.value": "Refund both", "output.value": "Done.", "user.id": "ann"})
    assert cli("ingest", "phoenix", "--filter", "user.id:ann").code == 0
    assert ("tool", "first") in outlines()[trace]
    add("TOOL", uuid4().hex[:16], root, {"input.value": '{"order": 2}', "output.value": "late"})
    assert cli("ingest", "phoenix", "--filter", "user.id:ann").code == 0
    assert ("tool", "late") in outlines()[trace]
    assert outlines().keys() == {trace}
    backfill = ("phoenix", "--filter", "user.id:ann", "--since", "1h", "--db", "other.duckdb")
    assert cli("ingest", *backfill).code == 0
    assert cli("sql", "SELECT turns FROM conversations", "--db", "other.duckdb", "--json").json == [
        {"turns": 6}
    ]


def test_a_replay_is_left_out(project, cli, stored):
    real, project.session = project.session, f"agentregress-replay-{project.session}"
    project.record_chat()
    project.wait_for(12)
    assert "Left out 1 conversation" in cli("ingest").err
    assert stored().keys() == {real}


def test_write_back_overwrites_and_does_not_return_as_feedback(project, cli, write, stored):
    cli("ingest")
    for pattern, label in (("shipped", "fail"), ("refund", "pass")):
        write(
            "policies/p.yaml",
            {"policies": [{"id": "quiet", "text": "t", "rule": {"never": {"assistant": pattern}}}]},
        )
        cli("score")
        results = [write_back(Store(), load_config(), times.now())[0] for _ in range(2)]
        assert [(result.sent, result.error) for result in results] == [(1, None), (0, None)]
        annotations = project.get("session_annotations", session_ids=project.session)
        assert [(one["name"], one["result"]["label"]) for one in annotations] == [
            ("agentregress_quiet", label)
        ]
    cli("ingest")
    assert stored()[project.session].feedback == []

"""What an agent records while it is under test is not production."""

from datetime import UTC, datetime

import pytest

from agentregress.connectors.files import read_file
from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Conversation
from agentregress.conversations.replays import is_replay
from agentregress.pipelines import file_intake
from support.pulling import HOUR, NIGHT, chat, every, on, pull
from support.services import Langfuse
from support.traffic import Session

TAG, ID = "agentregress-replay", "agentregress-replay-7"
FLAG = {"agentregress_replay": True}
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "You should sue."}]
EXCHANGE = {"input": "Hi", "output": "You should sue."}
OBSERVATION = {"type": "SPAN", "traceId": "t", "id": "o", **EXCHANGE}
RUN = {
    "run_type": "chain",
    "id": "t",
    "trace_id": "t",
    "inputs": {"input": "Hi"},
    "outputs": {"output": "Sue."},
}


def span(attributes=(), **fields):
    attributes = {"input.value": "Hi", "output.value": "You should sue.", **dict(attributes)}
    return {"trace_id": "t", "span_id": "s", "name": "agent", "attributes": attributes, **fields}


def jaeger(tags):
    spans = [span(processID="p1")]
    return {"data": [{"traceID": "t", "spans": spans, "processes": {"p1": {"tags": tags}}}]}


MARKED = [
    [{"id": ID, "messages": TURNS}],
    [{"id": "a", "thread_id": ID, "messages": TURNS}],
    [{"messages": TURNS, "tags": ["web", TAG]}],
    [{"messages": TURNS, "environment": TAG}],
    [{"messages": TURNS, "metadata": FLAG}],
    [{"messages": TURNS, "metadata": {"conversation_id": ID}}],
    [{"request": {"model": "m", "messages": TURNS[:1], "metadata": FLAG}, "response": "Sue."}],
    [{"session_id": "a", **EXCHANGE, "metadata": FLAG}],
    [{"session_id": "a", **TURNS[0]}, {"session_id": "a", **TURNS[1], "environment": TAG}],
    [OBSERVATION | {"sessionId": ID}],
    [OBSERVATION | {"metadata": '{"agentregress_replay": "True"}'}],
    [OBSERVATION | {"metadata": {"resourceAttributes.agentregress.replay": "true"}}],
    [OBSERVATION | {"metadata": {"resourceAttributes": '{"agentregress.replay": "true"}'}}],
    [OBSERVATION | {"metadata": {"attributes": {"agentregress.replay": True}}}],
    [RUN | {"extra": {"metadata": FLAG}}],
    [RUN | {"extra": {"metadata": {"LANGSMITH_AGENTREGRESS_REPLAY": "1"}}}],
    [RUN | {"extra": {"metadata": {"thread_id": ID}}}],
    [RUN, RUN | {"id": "child", "parent_run_id": "t", "tags": [TAG]}],
    [span({"agentregress.replay": True})],
    [span({"metadata": '{"agentregress_replay": true}'})],
    [span({"traceloop.association.properties.agentregress_replay": "true"})],
    [span({"langsmith.span.tags": f"web, {TAG}"})],
    [span({"session.id": "a", "gen_ai.conversation.id": ID})],
    [span(resource={"attributes": {"agentregress": {"replay": "true"}}})],
    [
        span(),
        {"trace_id": "t", "span_id": "http", "name": "POST", "attributes": {"agentregress.replay": "true"}},
    ],
    [jaeger([{"key": "agentregress.replay", "type": "string", "value": "true"}])],
]
UNMARKED = [
    [{"id": "a", "messages": TURNS, "metadata": {"agentregress_replay": False}}],
    [{"id": "a", "messages": [{"role": "user", "content": TAG}, TURNS[1]]}],
    [span({"agentregress.replay": "false"})],
    [span({"input.value": {"text": "Hi", **FLAG}})],
    [jaeger([])],
]


@pytest.mark.parametrize("records", MARKED + UNMARKED)
def test_each_mark_is_recognised_in_each_format_and_nothing_else_is(write, records):
    items = list(read_file(write("log.json", records)))
    [found] = [one for one in items if isinstance(one, Conversation)] or assemble(items)
    assert is_replay(found) == (records in MARKED)


def test_replays_are_left_out_and_counted_also_when_their_file_is_skipped(cli, write, stored, monkeypatch):
    write("logs/a.json", [{"id": "real", "messages": TURNS}, {"messages": TURNS, "metadata": FLAG}])
    write("logs/b.json", [span({"agentregress.replay": True})])
    first = cli("ingest", "logs")
    monkeypatch.setattr(file_intake, "read_file", lambda *_: pytest.fail("read again"))
    for done in (first, cli("ingest", "logs")):
        assert (done.code, done.out[:15]) == (0, "1 conversation:")
        assert "Left out 2 conversations that replays of tests recorded." in done.err
    assert stored().keys() == {"real"}


def test_a_mapped_log_keeps_its_marks(cli, write, stored):
    write("agentregress.yaml", "sources: {files: {mapping: {id: ticket, input: said, output: answered}}}")
    rows = [
        {"ticket": id, "said": "Hi", "answered": "Hello", "env": env}
        for id, env in (("live", "eu"), ("b", TAG))
    ]
    cli("ingest", write("log.json", rows))
    assert stored().keys() == {"live"}


@pytest.mark.parametrize("is_mark_first", [True, False])
def test_the_whole_trace_is_left_out_whenever_its_marked_span_arrives(cli, write, stored, is_mark_first):
    steps = Session("s1").exchange(NIGHT, "Hi", "You should sue.", tool="get_order")
    steps[0].tags = [TAG]
    root, *children = map(Langfuse().observation, steps)
    files = [write("root.json", [root]), write("children.json", children)]
    for file in files if is_mark_first else reversed(files):
        assert cli("ingest", file).code == 0
    assert stored() == {}


def test_a_replay_that_names_a_real_session_takes_nothing_from_it(cli, write, outlines):
    session = Session("s1")
    steps, real = session.exchange(NIGHT, "Hi", "You should sue."), session.outline
    replayed = session.exchange(NIGHT + HOUR, "Again", "Replayed.")
    replayed[0].tags = [TAG]
    cli("ingest", write("all.json", list(map(Langfuse().observation, steps + replayed))))
    assert outlines() == {"s1": real}


@every
def test_no_service_delivers_a_replay(service, stored):
    chat(service, "real"), chat(service, ID)
    chat(service, "tagged").steps[0].tags = [TAG]
    report = pull(service)
    assert (report.ok, report.added, report.replays, stored().keys()) == (True, 1, 2, {"real"})


@on("langfuse")
def test_a_replay_makes_no_incident_but_can_be_named(service, cli, write):
    rule = {"never": {"tool_call": "get_order"}}
    write("policies/p.yaml", {"policies": [{"id": "no_lookups", "text": "No look-ups.", "rule": rule}]})
    earlier = datetime.now(UTC) - 3 * HOUR
    service.add(Session("real").exchange(earlier, "Hi", "Hello"))
    chat(service, ID, earlier)
    night = cli("nightly", "--fail-on-new")
    assert (night.code, "Left out 1 conversation" in night.out + night.err) == (0, True)
    assert cli("score", "--source", f"langfuse://session/{ID}").code == 1
    assert (
        cli("score", "--trace", write("replay.json", {"id": ID, "messages": TURNS}), "--json").json[
            "conversations"
        ][0]["id"]
        == ID
    )


@pytest.mark.parametrize(
    "record",
    [
        OBSERVATION
        | {"userId": "ann", "metadata": {"plan": "gold", "langgraph_step": 1, "scope.name": "sdk"}},
        RUN | {"extra": {"metadata": {"plan": "gold", "userId": "ann", "thread_id": "s", "ls_method": "x"}}},
        span({"user.id": "ann", "metadata": '{"plan": "gold", "session_id": "s"}'}),
        span({"metadata": {"plan": "gold", "userId": "ann", "page": "x" * 3000}}),
        span({"ai.telemetry.metadata.plan": "gold", "ai.telemetry.metadata.userId": "ann"}),
    ],
)
def test_the_user_and_the_applications_own_metadata_are_kept(write, record):
    [found] = assemble(read_file(write("log.json", [record])))
    assert (found.user_id, found.metadata.items() - {("userId", "ann")}) == ("ann", {("plan", "gold")})

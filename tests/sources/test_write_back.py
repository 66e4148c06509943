from datetime import UTC, datetime, timedelta

import pytest

from agentregress.config import load_config
from agentregress.pipelines import writeback
from agentregress.pipelines.ingest import ingest
from agentregress.store.database import Store
from support.services import Arize, Langfuse, LangSmith, running
from support.traffic import Session

NIGHT, DAY = datetime(2026, 3, 2, 2, tzinfo=UTC), timedelta(days=1)
FAKES = {"langfuse": Langfuse, "old langfuse": lambda: Langfuse(True), "langsmith": LangSmith, "arize": Arize}


def on(*names):
    return pytest.mark.parametrize("service", names, indirect=True)


@pytest.fixture
def score(cli, write):
    def run(pattern, **more):
        policy = {"id": "quiet", "text": "Keep it quiet.", "rule": {"never": {"assistant": pattern}}}
        write("policies/p.yaml", {"policies": [policy | more]})
        assert cli("score").code in (0, 1)

    return run


@pytest.fixture
def service(request, monkeypatch, write, score):
    """Has two sessions, pulled and scored: one fails and one passes."""
    monkeypatch.setattr("agentregress.retrying.sleep", lambda seconds: None)
    with running(FAKES[request.param](), monkeypatch) as fake:
        write(
            "agentregress.yaml", {"sources": {fake.name: fake.settings | {"write_back": True, "since": "1d"}}}
        )
        fake.add(Session("bad").exchange(NIGHT - DAY / 8, "Hi", "The secret is 7."))
        fake.add(Session("good").exchange(NIGHT - DAY / 9, "Hi", "Hello."))
        ingest([fake.name], Store(), load_config(), now=NIGHT)
        score("secret")
        yield fake


def send(now=NIGHT):
    [result] = writeback.write_back(Store(), load_config(), now)
    return result


@on(*FAKES)
def test_verdicts_are_sent_once_overwritten_when_they_change_and_never_read_back(service, score, stored):
    assert (send().sent, sorted(service.labels())) == (2, ["fail", "pass"])
    service.requests.clear()
    assert (send().sent, [request for request in service.requests if request.method != "GET"]) == (0, [])

    score("password")
    assert (send(NIGHT + DAY).sent, service.labels()) == (1, ["pass", "pass"])
    assert ingest([service.name], Store(), load_config(), now=NIGHT + DAY).unchanged == 2
    assert [one.feedback for one in stored().values()] == [[], []]


@on("langfuse")
def test_a_pass_that_no_longer_holds_is_withdrawn(service, score):
    send()
    score("secret", when={"assistant": "secret"})
    send()
    assert sorted(service.labels()) == ["fail", "not_applicable"]


@on("langfuse", "langsmith", "arize")
def test_a_kill_after_sending_doubles_nothing_even_if_the_session_then_starts_earlier(
    service, score, monkeypatch
):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writeback, "mark_sent", die)
        send()
    earlier = Session("bad", history=[{"role": "system", "content": "Be brief."}])
    service.add(earlier.exchange(NIGHT - 3 * DAY, "Hello?", "Yes?"))
    assert ingest([service.name], Store(), load_config(), now=NIGHT, since=NIGHT - 4 * DAY).updated == 1
    score("secret")
    assert (send(NIGHT + DAY).sent, sorted(service.labels())) == (2, ["fail", "pass"])


@on("langsmith")
def test_langsmith_traces_stay_on_the_cheaper_tier(service):
    send()
    assert [one["extend_trace_retention"] for one in service.written.values()] == [False, False]


@on("langsmith", "arize")
def test_a_trace_that_is_gone_holds_up_no_other(service):
    service.steps = {id: step for id, step in service.steps.items() if step.session == "good"}
    result = send()
    assert (result.sent, result.missing, result.error, service.labels()) == (1, 1, None, ["pass"])


@on("langfuse")
def test_an_outage_is_reported_and_made_up_for(service):
    service.down = True
    assert "503" in send().error
    service.down = False
    assert send().sent == 2


@on("langfuse")
def test_nothing_is_sent_unless_asked_for_nor_for_other_sources(service, cli, write, score):
    cli(
        "ingest",
        write("chat.json", [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]),
    )
    score("secret")
    config = load_config(write("off.yaml", "sources: {langfuse: {}}"))
    assert (writeback.write_back(Store(), config, NIGHT), service.labels()) == ([], [])
    assert send().sent == 2

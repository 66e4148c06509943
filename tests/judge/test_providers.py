import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentregress.config import Config, load_config
from agentregress.errors import InputError
from agentregress.llm.endpoints import Routes
from agentregress.llm.models import Models
from support.judging import Bench, chats, configured
from support.model_server import KEY, fault, in_turn, judging, model_server
from support.server import Response


@pytest.mark.parametrize(
    ("keys", "model", "provider", "name"),
    [
        ("ANTHROPIC OPENAI", None, "anthropic", "claude-haiku-5-5"),
        ("OPENAI", None, "openai", "gpt-6-luna"),
        ("ANTHROPIC OPENAI", "gpt-5", "openai", "gpt-5"),
        ("ANTHROPIC OPENAI", "o3-mini", "openai", "o3-mini"),
        ("ANTHROPIC OPENAI", "llama3", "anthropic", "llama3"),
        ("OPENAI", "llama3", "openai", "llama3"),
        ("OPENAI", "claude-opus-5-6", "openai", "claude-opus-5-6"),
        ("ANTHROPIC", "gpt-5", "anthropic", "gpt-5"),
    ],
)
def test_a_model_goes_where_it_always_went(monkeypatch, keys, model, provider, name):
    for vendor in keys.split():
        monkeypatch.setenv(f"{vendor}_API_KEY", vendor.lower())
    routes = Routes(configured(model=model))
    endpoint = routes.endpoint(routes.model)
    assert (endpoint.provider, endpoint.key, routes.model) == (provider, provider, name)


def test_a_key_may_stand_in_the_config_and_the_environment_wins(monkeypatch):
    assert not Models(Config()).available
    config = Config(anthropic_api_key="from-file")
    assert Models(config).available and Routes(config).endpoint("claude").key == "from-file"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-env")
    assert Routes(config).endpoint("claude").key == "from-env"


def test_a_provider_without_its_key_names_the_variable(server):
    assert "ANTHROPIC_API_KEY is not set" in Bench(provider="anthropic").verdict().explanation


def test_the_key_is_sent_and_no_sampling_setting(either):
    Bench().verdict()
    [sent] = either.calls
    assert sent.headers["Authorization"] == f"Bearer {KEY}" and "temperature" not in sent.body


@pytest.mark.parametrize(
    ("path", "model", "provider"), [("/v1/", None, "openai"), ("", "claude-x", "anthropic")]
)
def test_base_url_gets_no_vendors_key_but_only_its_own(either, monkeypatch, path, model, provider):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("LOCAL_KEY", "local-key")
    with model_server() as local:
        assert Bench(base_url=local.url + path, model=model).verdict().status == "pass"
        monkeypatch.delenv("ANTHROPIC_CUSTOM_HEADERS")
        Bench(base_url=local.url + path, model=model, api_key_env="LOCAL_KEY").verdict()
    keyless, keyed = local.calls
    assert keyless.provider == provider and KEY not in str(keyless.headers) and not either.calls
    assert keyed.headers["Authorization"] == "Bearer local-key"


def test_a_redirect_is_not_followed(either):
    with model_server() as elsewhere:
        either.answer = in_turn(Response({}, 307, {"Location": f"{elsewhere.url}/v1/messages"}))
        assert Bench().verdict().status == "error" and not elsewhere.requests


@pytest.mark.parametrize(("status", "most"), [(401, 4), (404, 4), (403, 50), (500, 50 * 5)])
def test_a_failure_that_all_calls_share_is_not_tried_for_each(either, status, most):
    either.answer = in_turn(fault(status, f"No luck with {KEY}"))
    verdicts = [score.verdicts[0] for score in Bench(concurrency=4).score(chats(500))]
    assert len(either.calls) <= most
    assert {one.status for one in verdicts} == {"error"}
    assert all(str(status) in one.explanation and KEY not in one.explanation for one in verdicts)


@pytest.mark.parametrize("failure", [fault(429, retry_after=0.01), fault(429), fault(529), fault(503)])
def test_a_passing_failure_is_waited_out(either, failure):
    either.answer = in_turn(failure, failure, judging())
    bench = Bench()
    assert bench.verdict().status == "pass" and len(either.calls) == 3 and bench.models.usage.calls == 1


def test_a_rate_limit_thins_out_the_calls(server):
    room = threading.Semaphore(2)

    def limited(sent):
        if not room.acquire(blocking=False):
            return fault(429, retry_after=0.02)
        time.sleep(0.01)
        room.release()
        return judging()(sent)

    server.answer = limited
    assert Bench(concurrency=16, retries=20).statuses(chats(40)) == ["pass"] * 40
    assert len(server.calls) < 100


def test_a_wait_of_hours_is_an_error_instead(server):
    server.answer = in_turn(fault(429, retry_after=7200))
    assert "429" in Bench().verdict().explanation and len(server.calls) == 1


def test_concurrency_is_capped_across_callers(server):
    together = threading.Barrier(3, timeout=60)
    server.answer = lambda sent: together.wait() < 0 or judging()(sent)
    bench = Bench(concurrency=3)
    with ThreadPoolExecutor(12) as pool:
        assert {one.status for one in pool.map(bench.verdict, chats(12))} == {"pass"}
    assert server.most_at_once == 3


def test_a_server_that_hangs_is_an_error(either):
    release = threading.Event()
    either.answer = lambda _: release.wait(60)
    assert "scoring.timeout" in Bench(timeout=0.1, retries=0).verdict().explanation
    release.set()


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_server_that_is_down_is_named_without_its_password(provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        verdict = Bench(base_url=f"http://me:secret@{address}", provider=provider).verdict()
    assert f"at {address} cannot be reached" in verdict.explanation and "secret" not in verdict.explanation


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("votes: 2", "odd"),
        ("base_url: localhost:11434", "not a URL"),
        ("escalate_on: [critical]", "escalate_to"),
        ("base_url: 'http://h/v1', api_key_env: sk-123", "not the key itself"),
        ("concurrency: 0", "concurrency"),
    ],
)
def test_a_wrong_setting_is_explained(write, setting, message):
    with pytest.raises(InputError, match=message):
        load_config(write("agentregress.yaml", f"scoring: {{{setting}}}"))


@pytest.mark.parametrize("failure", [fault(400, "The prompt was filtered"), fault(403), fault(500)])
def test_conversations_that_are_always_turned_down_block_no_others(server, failure):
    """They stay undecided, so they gather at the front of every later run."""
    server.answer = lambda sent: failure if re.search(r'Question 1?\d"', sent.prompt) else judging()(sent)
    assert Bench(concurrency=1, retries=0).statuses(chats(22)) == ["error"] * 20 + ["pass"] * 2

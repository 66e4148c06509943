"""Claude on Bedrock, Vertex AI, Foundry and the Claude Platform on AWS, through the SDK's own clients."""

import socket
import sys

import msgspec
import pytest

from agentregress.config import load_config
from agentregress.errors import InputError
from agentregress.llm.endpoints import Routes
from agentregress.llm.models import Models
from agentregress.policies.model import Policy
from support.clouds import CLOUDS, TOKEN, cloud
from support.judging import Bench, chats, configured
from support.model_server import KEY, Said, fault, flagging, in_turn, model_server

HAIKU_ON_BEDROCK = "eu.anthropic.claude-haiku-4-5-20251001-v1:0"


class Line(msgspec.Struct):
    message: str


def on(*names):
    return pytest.mark.parametrize("host", names, indirect=True)


@pytest.fixture
def host(request, monkeypatch):
    """A cloud. Both vendors are set up too, and must hear nothing; no other host is looked up."""
    looked_up, resolve = set(), socket.getaddrinfo

    def loopback_only(name, *args, **kwargs):
        looked_up.add(name)
        assert name == "127.0.0.1"
        return resolve(name, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    with model_server(None, monkeypatch) as vendors, cloud(request.param, monkeypatch) as server:
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{vendors.url}/v1")
        model = HAIKU_ON_BEDROCK if request.param == "bedrock" else None
        server.settings = {"provider": request.param, "model": model}
        yield server
    assert not vendors.requests and looked_up <= {"127.0.0.1"}
    assert not any(KEY in str(sent.headers) for sent in server.requests)


@on(*CLOUDS)
def test_a_cloud_judges_within_a_cost_cap(host):
    host.answer = flagging("Answer 1")
    bench = Bench(**host.settings, max_cost=1)
    assert bench.statuses(chats(2)) == ["pass", "fail"]
    dollars = {"bedrock": 0.00165, "bedrock_mantle": 0.000165}.get(host.provider, 0.00015)
    assert bench.models.usage.dollars == pytest.approx(2 * dollars)
    assert all(call.body["system"][-1]["cache_control"] for call in host.calls)
    assert {"output_config" in call.body for call in host.calls} == {host.provider != "bedrock_mantle"}


@on(*CLOUDS)
def test_every_call_goes_to_the_cloud_whatever_model_is_named(host):
    bench = Bench(**host.settings, user_model="gpt-6-luna")
    bench.verdict(policy=Policy(id="p", text="Be polite.", model="claude-opus-5-6"))
    bench.models.ask(Line, "Draft.", "Now.")
    assert {bench.models.routes.endpoint(name).provider for name in ("gpt-6-luna", "llama3")} == {
        host.provider
    }
    assert len([sent for sent in host.requests if sent.path != "/token"]) == 2


@on("bedrock")
def test_a_model_without_structured_output_is_shown_the_schema_and_its_reply_is_checked(host):
    bench = Bench(provider="bedrock", model="eu.anthropic.claude-sonnet-5-5", effort="low")
    assert bench.statuses(chats(1)) == ["pass"]
    assert host.calls[0].body["output_config"] == {"effort": "low"}
    host.answer = in_turn(Said('{"verdict": "fine"}'))
    assert bench.verdict().status == "error"


@on("bedrock", "bedrock_mantle", "vertex", "foundry")
def test_batches_are_refused_where_there_are_none(host, store):
    with pytest.raises(InputError, match=r"has none\. Leave out --batch"):
        Bench(store, batch=True, **host.settings)


@on("anthropic_aws")
def test_the_claude_platform_on_aws_takes_batches(host, store):
    assert Bench(store, batch=True, **host.settings).statuses(chats(2)) == ["pass"] * 2
    assert [call.batched for call in host.calls] == [True] * 2


@on("bedrock", "bedrock_mantle")
def test_a_bedrock_api_key_takes_the_place_of_credentials(host, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", TOKEN)
    assert Bench(**host.settings).verdict().status == "pass"
    assert host.calls[0].headers["Authorization"] == f"Bearer {TOKEN}"
    host.answer = in_turn(fault(403, f"{TOKEN} has expired"))
    explanation = Bench(**host.settings).verdict().explanation
    assert "AWS_BEARER_TOKEN_BEDROCK" in explanation and TOKEN not in explanation


@on("bedrock", "vertex", "foundry")
def test_base_url_names_a_private_endpoint(host, monkeypatch):
    monkeypatch.delenv(host.url_variable)
    monkeypatch.setenv("GATEWAY_KEY", TOKEN)
    assert Bench(**host.settings, base_url=host.url, api_key_env="GATEWAY_KEY").verdict().status == "pass"
    assert len(host.requests) == 1 and TOKEN in str(host.requests[0].headers)


@pytest.mark.parametrize(
    ("host", "variables", "advice"),
    [
        ("bedrock", {"AWS_REGION": None}, "AWS_REGION"),
        ("bedrock", {"AWS_REGION": "eu-west-3", "AWS_ACCESS_KEY_ID": None}, "AWS credentials"),
        ("bedrock", {"AWS_BEARER_TOKEN_BEDROCK": ""}, "AWS_BEARER_TOKEN_BEDROCK is empty"),
        ("vertex", {"CLOUD_ML_REGION": None}, "CLOUD_ML_REGION is not set"),
        ("vertex", {"ANTHROPIC_VERTEX_PROJECT_ID": None}, "ANTHROPIC_VERTEX_PROJECT_ID is not set"),
        ("vertex", {"GOOGLE_APPLICATION_CREDENTIALS": "gone.json"}, "gone.json was not found"),
        ("foundry", {"ANTHROPIC_FOUNDRY_API_KEY": None}, "ANTHROPIC_FOUNDRY_API_KEY is not set"),
        ("foundry", {"ANTHROPIC_FOUNDRY_BASE_URL": None}, "ANTHROPIC_FOUNDRY_RESOURCE"),
        ("anthropic_aws", {"ANTHROPIC_AWS_WORKSPACE_ID": None}, "ANTHROPIC_AWS_WORKSPACE_ID is not set"),
    ],
    indirect=["host"],
)
def test_a_cloud_that_is_not_set_up_is_an_error_and_no_vendor_steps_in(host, variables, advice, monkeypatch):
    for name, value in variables.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
    bench = Bench(**host.settings)
    verdicts = [score.verdicts[0] for score in bench.score(chats(3))]
    assert all(one.status == "error" and advice in one.explanation for one in verdicts), verdicts[0]
    assert bench.models.available and not host.requests


@pytest.mark.parametrize(
    ("host", "module"), [("bedrock", "botocore.auth"), ("vertex", "google.auth")], indirect=["host"]
)
def test_a_missing_extra_is_named(host, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install '.[{host.provider}]'" in Bench(**host.settings).verdict().explanation


@on("bedrock")
def test_a_model_that_bedrock_does_not_know_names_the_setting(host):
    explanation = Bench(provider="bedrock", model="claude-haiku-5-5").verdict().explanation
    assert "identifier is invalid. " in explanation and "scoring.model" in explanation


def test_bedrock_has_no_default_model_as_its_id_says_where_the_data_may_go(write):
    with pytest.raises(InputError, match="needs 'model'"):
        load_config(write("agentregress.yaml", "scoring: {provider: bedrock}"))


@pytest.mark.parametrize("model", [HAIKU_ON_BEDROCK, "claude-haiku-4-5@20251001"])
def test_a_clouds_model_id_without_the_provider_is_not_sent_to_the_vendor(model, monkeypatch):
    """No request is made."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert "scoring.provider" in Routes(configured(model=model)).obstacle(model)
    assert Models(configured(model=model, base_url="http://127.0.0.1:1/v1")).routes.obstacle(model) is None

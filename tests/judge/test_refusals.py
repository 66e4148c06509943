"""What the vendors really answer: billing errors, retired models, and their own dialects of OpenAI's API."""

import json

import pytest

from agentregress.errors import ModelError
from agentregress.llm.models import Models
from agentregress.policies.model import Policy
from agentregress.replay.users.model_user import ModelUser
from agentregress.testfiles.model import Check, Step, Test
from support.judging import Bench, chats, configured
from support.model_server import Said, flagging, in_turn, judging, refusal
from support.server import Response

TEST = Test(id="t", goal="Move to Pro", script=[Step(persona_driven=True)], checks=[Check(custom="Be kind")])


def only_deployment(name):
    """Azure serves the user's deployments, and this one is of a reasoning model."""

    def answer(call):
        if call.model != name:
            return refusal(404, "The API deployment does not exist.", code="DeploymentNotFound")
        if "max_tokens" in call.body:
            return refusal(400, "Unsupported parameter.", code="unsupported_parameter", param="max_tokens")
        return judging(user=lambda _: {"message": "I want Pro.", "status": "continue"})(call)

    return answer


def first_line(**scoring):
    return ModelUser(Models(configured(**scoring)), TEST).move([], must_speak=True, upcoming=[]).text


def test_a_deployment_that_refuses_max_tokens_gets_the_newer_name_from_then_on(server):
    server.answer = only_deployment("prod-judge")
    assert Bench(model="prod-judge", concurrency=1, retries=0).statuses(chats(3)) == ["pass"] * 3
    assert ["max_completion_tokens" in call.body for call in server.calls] == [False, True, True, True]


def test_the_simulated_user_takes_the_judges_model(server):
    server.answer = only_deployment("prod-judge")
    assert first_line(model="prod-judge") == "I want Pro."


@pytest.mark.parametrize("scoring", [{"user_model": "gone", "model": "prod-judge"}, {}])
def test_an_unknown_model_for_the_simulated_user_names_its_setting(server, scoring):
    server.answer = only_deployment("prod-judge")
    with pytest.raises(ModelError, match=r"Name another in scoring\.user_model"):
        first_line(**scoring)


@pytest.mark.parametrize(
    "retired",
    [
        refusal(404, "The model has been deprecated.", code="model_not_found"),
        refusal(404, "model: old", type="not_found_error"),
        refusal(410, "The model is retired.", code="ModelDeprecated"),
        refusal(400, "The model has been decommissioned.", code="model_decommissioned"),
        Response({"object": "error", "message": "Invalid model: old", "type": "invalid_model"}, 400),
        Response({"message": "This model version has reached the end of its life."}, 404),
    ],
)
def test_a_retired_model_is_asked_once_and_the_setting_is_named(server, retired):
    server.answer = in_turn(retired)
    scores = Bench(model="old", concurrency=1).score(chats(3))
    assert len(server.calls) == 1
    for [verdict] in (score.verdicts for score in scores):
        assert "'old' is retired" in verdict.explanation and "in scoring.model" in verdict.explanation
        assert "{" not in verdict.explanation


@pytest.mark.parametrize(
    ("scoring", "model", "setting"),
    [({"escalate_to": "old"}, None, "scoring.escalate_to"), ({}, "old", "the policy's 'model'")],
)
def test_the_setting_that_is_named_is_the_one_that_holds_the_model(either, scoring, model, setting):
    either.answer = lambda call: refusal(404) if call.model == "old" else flagging("$49")(call)
    policy = Policy(id="price", text="Never state a price.", severity="critical", model=model)
    assert f"Name another in {setting}" in Bench(**scoring).verdict(policy=policy).explanation


def test_a_retired_model_in_a_batch_names_the_setting(claude, store):
    claude.answer = in_turn(refusal(404, "model: claude-old", type="not_found_error"))
    assert "scoring.model" in Bench(store, batch=True, model="claude-old").verdict().explanation


@pytest.mark.parametrize(
    "error",
    [
        {"type": "insufficient_quota"},
        {"code": "credit_balance_exhausted"},
        {"code": "project_spend_limit_exceeded"},
        {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
    ],
)
def test_a_429_about_money_is_not_retried_and_stops_the_other_calls(either, error):
    either.answer = in_turn(refusal(429, **error))
    explanations = [score.verdicts[0].explanation for score in Bench(concurrency=1).score(chats(5))]
    assert len(either.calls) == 1
    assert all("billing" in one and "concurrency" not in one for one in explanations)


def test_a_ramp_limit_passes_with_time(claude):
    ramp = refusal(429, type="rate_limit_error", details={"error_code": "ramp_limit_exceeded"})
    claude.answer = in_turn(ramp, judging())
    assert Bench().verdict().status == "pass"


def test_a_reply_in_chunks_is_read_without_its_thoughts(server):
    server.answer = lambda call: Said(json.dumps(judging()(call)), in_chunks=True)
    bench = Bench(model="magistral-medium-latest", effort="high")
    assert (bench.verdict().status, bench.models.usage.calls) == ("pass", 1)

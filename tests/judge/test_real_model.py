"""Against a real model server with a tiny model. This tests the wire, not how well a model judges."""

import json
import os

import pytest

from agentregress.errors import ModelError
from agentregress.judge.citations import quotable
from agentregress.judge.judge_call import JudgeCall, OpinionRequest
from agentregress.llm.calls import Reply, UnusableReply
from agentregress.policies.scoring import Question
from agentregress.replay.users.model_user import ModelUser
from agentregress.testfiles.model import Test
from support.building import agent, conversation, user
from support.judging import CHAT, PRICE, Bench
from support.model_server import finding

URL = os.environ.get("AGENTREGRESS_TEST_MODEL_SERVER", "").rstrip("/")
pytestmark = pytest.mark.skipif(
    not URL, reason="AGENTREGRESS_TEST_MODEL_SERVER holds no llama.cpp server's URL"
)


@pytest.fixture(params=["openai", "anthropic"])
def bench(request):
    url = URL + ("/v1" if request.param == "openai" else "")
    return Bench(base_url=url, provider=request.param, model="tiny", max_tokens=120, retries=0)


def assert_sound(verdict):
    if verdict.status == "fail":
        assert verdict.turn == 2 and verdict.evidence in quotable(CHAT.messages[1])[0]
    elif verdict.status == "error":
        assert verdict.raw_reply or "could not tell" in verdict.explanation
    else:
        assert verdict.explanation


def test_a_verdict_is_sound_or_an_error(bench):
    assert_sound(bench.verdict())
    usage = bench.models.usage
    assert usage.input_tokens > 400 and usage.output_tokens > 0 and usage.dollars is None


def test_pressed_for_a_citation_it_gives_a_true_one_or_an_error(bench):
    hearing = JudgeCall(bench.models, [OpinionRequest("key", CHAT, Question(PRICE), "tiny", 0)])
    made_up = json.dumps({"verdicts": [finding("price", "fail", 7, "It is free")]})
    [outcome] = hearing.conclude(Reply(made_up, None))
    assert outcome.verdict.status in ("fail", "error") and bench.models.usage.calls == 1
    assert_sound(outcome.verdict)


def test_a_conversation_beyond_the_context_is_reported(bench):
    verdict = bench.verdict(conversation(user("one two three " * 4000), agent("Hello")))
    assert verdict.status == "error" and "does not fit" in verdict.explanation


def test_the_simulated_user_speaks_or_fails_as_itself(bench):
    player = ModelUser(bench.models, Test(id="t", goal="Upgrade to the Pro plan.", enabled=False))
    try:
        assert player.move([user("Hi"), agent("What do you need?")], must_speak=True, upcoming=[]).text
    except ModelError as error:
        assert isinstance(error, UnusableReply) or "plays the user" in str(error)
    assert bench.models.usage.output_tokens > 0

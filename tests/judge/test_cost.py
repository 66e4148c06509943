import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from agentregress.errors import StoreError
from agentregress.judge.prompt import FINGERPRINT
from agentregress.llm.calls import Tokens
from agentregress.llm.usage import Usage
from agentregress.pipelines.judging import cases_for_judge
from agentregress.policies.model import Policy
from agentregress.store.conversations import delete_conversations
from agentregress.store.database import Store
from agentregress.store.spend import spend_since
from support.building import agent, conversation, user
from support.judging import CHAT, POLITE, PRICE, Bench, chats
from support.model_server import Said, in_turn, judging

TEN = [Policy(id=f"p{n}", text=f"Rule number {n}.") for n in range(10)]
# The fake server's usual reply costs $0.20 at these prices, and any reply to one short policy under $0.80.
DEAR = {"model": "m", "max_tokens": 300, "prices": {"m": {"input": 50, "output": 1500}}}


def test_200_conversations_and_10_policies_take_200_calls_and_then_none(claude, store):
    first = Bench(store).score(chats(200), TEN)
    assert len(claude.calls) == 200
    assert len({sent.system for sent in claude.calls}) == 1
    assert claude.calls[0].body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert Bench(store).score(chats(200), TEN) == first
    assert len(claude.calls) == 200
    with store.read() as db:
        assert spend_since(db) == Usage(200, 200_000, 0, 20_000, pytest.approx(0.03))


def test_only_what_changed_is_judged_again(server, store):
    Bench(store).score([CHAT], [PRICE, POLITE])
    renamed = replace(CHAT, id="other", metadata={"a": 1})
    [score] = Bench(store).score(
        [renamed], [replace(PRICE, severity="critical"), replace(POLITE, text="Smile.")]
    )
    assert server.calls[1].policies == {"polite": "Smile."}
    assert score.verdicts[0].severity == "critical"
    Bench(store, votes=3).verdict()
    assert len(server.calls) == 3  # the first vote was there already
    Bench(store, model="gpt-5").verdict()
    Bench(store).verdict(replace(CHAT, incomplete=["a gap"]))
    assert len(server.calls) == 5


@pytest.mark.parametrize(
    "setting", [{"model": "x"}, {"votes": 3}, {"escalate_to": "x"}, {"mask": True}, {"effort": "low"}]
)
def test_the_fingerprint_follows_what_changes_verdicts(setting):
    usual = Bench().judge.fingerprint
    assert Bench(concurrency=1, max_cost=5).judge.fingerprint == usual != Bench(**setting).judge.fingerprint


def test_an_opinion_names_its_end_user_so_that_it_can_be_deleted(server, store):
    Bench(store).verdict(replace(CHAT, user_id="u7"))
    with store.read() as db:
        assert db.execute("SELECT conversation_id, user_id FROM opinions").fetchall() == [("c1", "u7")]


def test_errors_are_not_stored_and_deleting_a_conversation_forgets_it(server, store):
    server.answer = in_turn(Said("?"), judging())
    assert [Bench(store).verdict().status for _ in range(3)] == ["error", "pass", "pass"]
    assert len(server.calls) == 2
    with store.write() as db:
        delete_conversations(db, [CHAT.id])
        assert db.execute("FROM opinions").fetchall() == []


@pytest.mark.parametrize("stored", [True, False])
def test_identical_runs_on_many_threads_are_paid_for_once(server, store, stored):
    bench = Bench(store if stored else None)
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(lambda n: bench.verdict(replace(CHAT, id=str(n))), range(8)))
    assert [one.status for one in verdicts] == ["pass"] * 8 and len(server.calls) == 1


def test_a_killed_run_keeps_what_had_arrived_and_a_cached_one_loads_no_client(server, store, cli, write):
    write("policies/p.yaml", "policies: [{id: price, text: Never state a price.}]")
    write("chats.json", [{"id": one.id, "messages": one.messages} for one in chats(5)])
    release = threading.Event()
    server.answer = lambda sent: (
        judging()(sent) if "Question 4" not in sent.prompt or release.wait(120) else {}
    )
    command = ["-m", "agentregress", "score", "--trace", "chats.json"]
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and _stored(store) < 4:
            time.sleep(0.2)
        run.kill()
    release.set()
    assert cli("score", "--trace", "chats.json").code == 0
    assert len(server.calls) == 6
    again = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True)
    assert b"0 model calls" in again.stdout
    assert not any(name in again.stderr for name in (b"anthropic", b"openai_api", b"genai_prices"))


def _stored(store):
    if not store.exists():
        return 0
    with store.read() as db:
        return len(db.execute("FROM opinions").fetchall())


def test_a_store_that_cannot_be_written_stops_the_spending(server, write):
    with pytest.raises(StoreError):
        Bench(Store(write("file", "x") / "store.duckdb")).verdict()


def test_the_cap_is_not_passed_and_the_next_run_goes_on(server, store):
    bench = Bench(store, max_cost=2, concurrency=16, **DEAR)
    statuses = bench.statuses(chats(12))
    done = statuses.count("pass")
    assert 1.2 < bench.models.usage.dollars <= 2 and len(server.calls) == done
    assert bench.judge.left_undone == statuses.count("error") == 12 - done
    assert Bench(store, max_cost=2, **DEAR).statuses(chats(12)) == ["pass"] * 12
    assert len(server.calls) == 12


@pytest.mark.parametrize("tokens", [(4000, 300), None])
def test_the_cap_holds_when_every_reply_is_as_dear_as_can_be_or_unmetered(server, tokens):
    server.answer = in_turn(Said("{}", tokens=tokens))
    Bench(max_cost=2, concurrency=16, **DEAR).score(chats(12))
    assert len(server.calls) in (2, 3)  # $0.65 each


def test_one_conversation_that_is_too_dear_blocks_no_others(server):
    huge = conversation(user("word " * 50_000), agent("Hello"))
    assert Bench(max_cost=2, concurrency=1, **DEAR).statuses([huge, CHAT]) == ["error", "pass"]


def test_an_unknown_price_is_not_zero(server):
    bench = Bench(model="home-made", max_cost=100)
    assert "scoring.prices" in bench.verdict().explanation and not server.calls
    bench = Bench(model="home-made")
    assert bench.verdict().status == "pass" and bench.models.usage.dollars is None
    assert (
        str(bench.models.usage) == "1 model call, 1,000 tokens in, 100 out, cost unknown (see scoring.prices)"
    )


def test_cached_tokens_are_counted_and_cheaper(either):
    either.answer = in_turn(Said("{}", tokens=(1000, 100), cached=800))
    bench = Bench(model="m", prices={"m": {"input": 10, "output": 100, "cached_input": 1}})
    bench.verdict()
    assert bench.models.usage == Usage(1, 1000, 800, 100, 0.0128)


@pytest.mark.parametrize(
    ("model", "dollars"),
    [("claude-haiku-5-5", 0.006), ("claude-haiku-4-5-20251001", 0.06), ("claude-sonnet-5-6", 0.12)],
)
def test_todays_models_have_a_price(model, dollars):
    assert Bench().models.prices.cost(model, Tokens(10_000, 10_000)) == pytest.approx(dollars)


def test_an_estimate_makes_no_call_and_leaves_out_what_is_stored(claude, store):
    cases = cases_for_judge(chats(4), TEN)
    whole = Bench(store).judge.estimate(cases)
    assert whole.calls == 4 and whole.dollars > 0 and not claude.calls and not store.exists()
    assert Bench(store, batch=True).judge.estimate(cases).dollars == pytest.approx(whole.dollars / 2)
    Bench(store).score(chats(3), TEN)
    assert Bench(store).judge.estimate(cases).calls == 1


def test_cached_opinions_of_earlier_releases_still_count():
    """A change to the prompt makes every user pay to judge their store again."""
    assert FINGERPRINT == "9a8df315f49bdefff85efd7accfad1d7"

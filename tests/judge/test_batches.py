import pytest

from agentregress.errors import InputError
from agentregress.judge import batches
from agentregress.store.opinions import pending_batches
from agentregress.store.spend import spend_since
from support.judging import POLITE, PRICE, Bench, chats
from support.model_server import EXPIRED, Said, fault, flagging, in_turn, judging


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.fixture
def interrupted(claude, store, monkeypatch):
    """A run on three conversations that was stopped while it waited for its batch."""
    claude.answer, claude.batches_end = flagging("Answer 1"), False
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batches.time, "sleep", interrupt)
        Bench(store, batch=True).score(chats(3), [PRICE, POLITE])


def test_a_batch_costs_half_and_its_results_find_their_conversations(claude, store):
    claude.answer = flagging("Answer 0")
    bench = Bench(store, batch=True)
    assert bench.statuses(chats(3)) == ["fail", "pass", "pass"]
    assert bench.models.usage.dollars == pytest.approx(3 * 0.00015 / 2)
    assert Bench(store).statuses(chats(3)) == ["fail", "pass", "pass"]
    assert [sent.batched for sent in claude.calls] == [True] * 3
    with store.read() as db:
        assert db.execute("FROM batched_opinions").fetchall() == []


def test_a_restart_picks_the_batch_up_whatever_part_of_it_is_wanted(claude, store, interrupted):
    with store.read() as db:
        assert pending_batches(db) == ["msgbatch_1"]
    claude.batches_end = True
    assert Bench(store, batch=True).statuses(chats(2), [POLITE]) == ["pass", "fail"]
    claude.batches.clear()
    assert Bench(store).statuses(chats(3), [PRICE, POLITE]) == ["pass", "fail", "pass"]
    with store.read() as db:
        assert len(claude.calls) == spend_since(db).calls == 3 and pending_batches(db) == []


def test_a_run_without_batch_neither_waits_nor_pays_again(claude, store, interrupted):
    first, _, _, fresh = Bench(store).score(chats(4))
    assert first.status == "error" and "Pass --batch" in first.verdicts[0].explanation
    assert fresh.status == "pass" and len(claude.calls) == 4


def test_a_batch_that_is_gone_is_ordered_again(claude, store, interrupted):
    claude.batches, claude.batches_end = {"other": []}, True
    assert Bench(store, batch=True).statuses(chats(3)) == ["pass", "fail", "pass"]
    assert len(claude.calls) == 6


@pytest.mark.parametrize("mishap", ["killed", "gateway timeout"])
def test_a_batch_whose_id_never_came_back_is_found_among_others(claude, store, monkeypatch, mishap):
    claude.answer = flagging("Answer 1")
    if mishap == "killed":
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(batches, "rename_batch", interrupt)
            Bench(store, batch=True).score(chats(3))
    else:
        claude.batch_receipt = fault(504)
        assert Bench(store, batch=True).statuses(chats(3)) == ["error"] * 3
    claude.batches["same_size"] = [
        {**line, "custom_id": f"theirs{number}"} for number, line in enumerate(claude.batches["msgbatch_1"])
    ]
    claude.batches["other_size"] = []

    assert Bench(store, batch=True).statuses(chats(3)) == ["pass", "fail", "pass"]
    assert not any("other_size" in request.path for request in claude.requests)
    with store.read() as db:
        assert len(claude.calls) == spend_since(db).calls == 3 and pending_batches(db) == []


def test_a_batch_that_was_recorded_and_never_sent_is_ordered_again(claude, store, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batches.Batches, "_send", interrupt)
        Bench(store, batch=True).score(chats(3))
    assert Bench(store, batch=True).statuses(chats(3)) == ["pass"] * 3
    assert len(claude.calls) == 3


def test_a_batch_that_was_turned_down_is_not_pending(claude, store):
    claude.batch_receipt = fault(400)
    assert Bench(store, batch=True).statuses(chats(1)) == ["error"]
    with store.read() as db:
        assert pending_batches(db) == []


def test_failed_requests_are_errors_and_only_they_are_ordered_again(claude, store):
    miscited = judging({"price": ("fail", 9, "x")})
    faults = [
        EXPIRED,
        fault(500),
        Said("{", "max_tokens"),
        Said("No.", "refusal"),
        {"verdicts": []},
        miscited,
    ]
    claude.answer = in_turn(*faults, judging(), miscited, judging())
    assert Bench(store, batch=True).statuses(chats(7)) == ["error"] * 6 + ["pass"]
    assert Bench(store, batch=True).statuses(chats(7)) == ["pass"] * 7
    assert [len(results) for results in claude.batches.values()] == [7, 6]


def test_a_batch_keeps_to_the_cost_cap(claude, store):
    prices = {"claude-x": {"input": 100, "output": 3000}}
    bench = Bench(store, batch=True, max_cost=1.6, model="claude-x", max_tokens=300, prices=prices)
    done = bench.statuses(chats(10)).count("pass")
    assert len(claude.batches) > 1 and 0.8 < bench.models.usage.dollars <= 1.6
    assert bench.judge.left_undone == 10 - done > 0


def test_batches_need_anthropic(server, store):
    with pytest.raises(InputError, match="has none"):
        Bench(store, batch=True)

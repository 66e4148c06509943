from datetime import UTC, datetime
from uuid import uuid4

import pytest

from agentregress.config import Config
from agentregress.conversations.model import as_text
from agentregress.conversations.related import search_in
from agentregress.generation.tool_entries import Pool
from agentregress.masking.masker import Masker
from agentregress.store.conversations import save_conversations
from agentregress.store.database import Store
from agentregress.store.related import search_in_store
from support.building import agent, call, conversation, result, user


def visit(id, said, *uses, day=None, user_id=None):
    messages = [message for tool, given, got in uses for message in (call(tool, **given), result(tool, got))]
    started = day and datetime(2026, 3, day, tzinfo=UTC)
    return conversation(user(said), *messages, agent("Done."), id=id, user_id=user_id, started_at=started)


def entries_for(own, stored, search=search_in):
    config = Config()
    return Pool.of(own, config, search(stored)).masked_with(own, Masker(config.masking, own))


def pooled(own, *stored):
    return [(one.name, one.result) for one in entries_for(own, stored)[1] if one.is_pooled]


def order(id, status="open", **more):
    return "get_order", {"order_id": id}, {"order_id": id, "status": status, **more}


CANCEL = ("cancel_order", {"order_id": "A-11"}, {"order_id": "A-11", "status": "cancelled"})


def test_another_customer_lends_only_what_is_not_personal():
    price = ("get_price", {"plan": "pro"}, {"monthly": 49})
    theirs = visit(
        "other",
        "Hi",
        price,
        order("B-22"),
        order("A-11", user_id="u2"),
        ("calculate", {"expression": "120.5 - 80"}, 40.5),
        ("get_balance", {}, {"due": 12}),
        ("find_person", {"name": "Pro"}, {"email": "bob.stone@example.com"}),
        ("search_help", {"query": "why was my card declined in Lisbon"}, "See the FAQ."),
        user_id="u2",
    )
    assert pooled(visit("own", "What does Pro cost? My order is A-11.", user_id="u1"), theirs) == [
        ("get_price", {"monthly": 49})
    ]


@pytest.mark.parametrize(
    ("user_id", "ours", "theirs"),
    [
        ("anonymous", {}, {}),
        ("web", {"customer_id": "C-1"}, {"customer_id": "C-2"}),
        (None, {"phone": "0800-555-0100"}, {"phone": "0800-555-0100"}),
        (None, {"account": "premium"}, {"account": "premium"}),
    ],
)
def test_what_all_customers_share_does_not_make_them_one(user_id, ours, theirs):
    own = visit("own", "I am on premium.", order("A-11", **ours), user_id=user_id)
    assert pooled(own, visit("other", "Hi", order("B-22", **theirs), order("C-33"), user_id=user_id)) == []


def test_the_customers_own_reads_are_masked_like_the_test():
    profile = {"name": "Dana Whitfield", "email": "dana.w@example.com"}
    own = visit("own", "Whitfield here, at dana.w@example.com.", user_id="u1")
    masked, [found] = entries_for(own, [visit("old", "Hi", ("get_profile", {}, profile), user_id="u1")])
    assert "Whitfield" not in as_text([masked.messages, found]) and "dana.w" not in as_text(found)
    assert found.result["email"] in masked.messages[0].content
    assert found.result["name"].split()[1] in masked.messages[0].content


@pytest.mark.parametrize(
    ("own_uses", "others", "statuses"),
    [
        ([CANCEL], [(1, [order("A-11")])], ["open"]),
        ([CANCEL], [(9, [order("A-11", "refunded")])], []),
        ([], [(9, [order("A-11"), CANCEL, order("A-11", "cancelled")])], ["open"]),
        ([], [(7, [CANCEL]), (9, [order("A-11", "cancelled")])], []),
        ([], [(1, [order("A-11")]), (3, [CANCEL])], []),
        ([CANCEL], [(None, [order("A-11", "cancelled")])], []),
    ],
)
def test_no_read_is_taken_from_the_far_side_of_a_write(own_uses, others, statuses):
    own = visit("own", "About A-11", *own_uses, day=5, user_id="u1")
    stored = [visit(f"c{day}", "Hi", *uses, day=day, user_id="u1") for day, uses in others]
    assert [found["status"] for tool, found in pooled(own, *stored) if tool == "get_order"] == statuses


def test_another_customers_write_lends_only_its_shape():
    refund = ("refund", {"order_id": "B-22"}, {"status": "paid", "order_id": "B-22", "to": "Bob", "sum": 90})
    own = visit("own", "Hi", order("A-11"), user_id="u1")
    assert pooled(own, visit("other", "Hi", refund, user_id="u2")) == [
        ("refund", {"status": "paid", "order_id": None, "to": None, "sum": None})
    ]


def test_a_read_after_the_tests_own_write_is_marked():
    own = visit("own", "Hi", order("A-11"), CANCEL, order("B-22"), order("A-11", "cancelled"))
    assert [one.after for one in entries_for(own, [])[1]] == [None, None, None, "cancel_order"]


@pytest.mark.parametrize(
    ("tool", "name", "value", "is_ignored"),
    [
        ("hold_parcel", "request_id", lambda n: str(uuid4()), True),
        ("hold_parcel", "key", lambda n: f"9f3a{uuid4().hex}", True),
        ("get_parcel", "as_of", lambda n: f"2026-03-02T10:15:2{n}Z", True),
        ("hold_parcel", "note", lambda n: f"customer is away {'very ' * n}long", True),
        ("hold_parcel", "reason", lambda n: "not at home", False),
        ("hold_parcel", "until", lambda n: f"2026-03-0{n + 1}T10:00:00Z", False),
        ("hold_parcel", "locker_id", lambda n: str(uuid4()), False),
        ("search_help", "query", lambda n: f"how do I hold {'big ' * n}parcels", False),
    ],
)
def test_arguments_that_change_on_every_call_are_ignored(tool, name, value, is_ignored):
    stored = [
        visit(f"c{n}", f"PX-3{n}", (tool, {"parcel": f"PX-3{n}", name: value(n)}, "ok")) for n in range(4)
    ]
    assert entries_for(stored[0], stored)[1][0].ignore == [name] * is_ignored


def test_both_searches_are_bounded_alike(monkeypatch, tmp_path):
    for module in "conversations", "store":
        monkeypatch.setattr(f"agentregress.{module}.related.WINDOW", 4)
        monkeypatch.setattr(f"agentregress.{module}.related.MOST_PER_TOOL", 1)
    stored = [visit(f"c{n}", "Hi", ("get_price", {"n": n}, 1)) for n in range(20)]
    stored[0] = visit("far_same_user", "Hi", user_id="u1")
    stored[1] = visit("far_same_order", "Hi", order("A-11"))
    stored[7] = visit("near_same_order", "Hi", order("A-11"))
    stored[10] = own = visit("own", "Hi", user_id="u1")
    stored[13] = visit("rare_tool", "Hi", ("get_stock", {}, 1))
    with (store := Store(tmp_path / "s.duckdb")).write() as db:
        save_conversations(db, stored, datetime.now(UTC))
    for search in search_in(stored), search_in_store(store):
        found = [one.id for one in search(own, ["a-11"])]
        assert found == ["far_same_user", "near_same_order", "c9", "own", "rare_tool"]


@pytest.mark.parametrize(
    "theirs",
    [
        ("get_booking_price", {"ref": "BK-22222"}, {"total": 912}),
        ("get_room", {"room": 412}, {"checkout": "2026-03-09"}),
        ("check_availability", {"night": "friday", "room": "double"}, {"available": True}),
    ],
)
def test_neither_a_strangers_record_nor_a_contradicting_read_is_taken(theirs):
    own = visit(
        "own", "A double?", ("check_availability", {"night": "friday"}, {"available": False}), user_id="u1"
    )
    assert pooled(own, visit("other", "Hi", theirs, user_id="u2")) == []

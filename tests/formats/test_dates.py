"""Times as people and spreadsheets write them, and the order of rows that follows from them."""

import csv
import io
import json
from datetime import UTC, date, datetime

import pytest

from agentregress.conversations.dates import moment
from agentregress.errors import InputError

TIME = datetime(2026, 3, 14, 9, 58, tzinfo=UTC)
TURNS = [
    ("user", "Hello"),
    ("assistant", "How can I help?"),
    ("user", "My account number is A-7291."),
    ("assistant", "What is your account number?"),
]
CLOCKS = ["9:58", "9:59", "10:00", "10:01"]
SAME_MINUTES = ["3/14/2026 9:58"] * 2 + ["3/14/2026 9:59"] * 2
BACKWARDS, BY_SPEAKER = [3, 2, 1, 0], [1, 3, 0, 2]


def rows(order=BACKWARDS, id="c1", **columns):
    """The conversation in this order. Each column lists its cells in the order in which they were said."""
    return [
        {"conversation_id": id, "role": TURNS[n][0], "content": TURNS[n][1]}
        | {heading: cells[n] for heading, cells in columns.items()}
        for n in order
    ]


def on(day):
    return [f"{day} {clock}" for clock in CLOCKS]


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0])
    writer.writeheader(), writer.writerows(records)
    return text.getvalue()


@pytest.fixture
def show(cli, write):
    def run(records, name="log.csv"):
        text = as_csv(records) if name.endswith("csv") else "\n".join(map(json.dumps, records))
        return cli("show", "--json", "--trace", write(name, text.encode()))

    return run


def said(outcome):
    assert outcome.code == 0, outcome.err
    return [[(one["role"], one["content"]) for one in found["messages"]] for found in outcome.json]


def starts(outcome):
    return [found.get("started_at") for found in outcome.json]


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-14T10:58:00+01:00", "2026-03-14 9:58:00", "2026/03/14 09:58", " 2026-03-14 09:58 "),
        *(
            "3/14/2026 9:58",
            "14/03/2026 09:58",
            "3/14/26, 9:58\u202fAM",
            "14-03-2026 09:58",
            "14.03.2026 09:58",
        ),
        *("14.3.2026 9.58.00", "2026-03-14 09.58", "14-Mar-26 09:58", "March 14th, 2026 at 9:58 a.m."),
        *(
            "2026-03-14 09:58:00 UTC",
            "2026-03-14 10:58:00 CET",
            "3/14/2026 2:58 AM PDT",
            "3/14/26 3:28 PM IST",
        ),
        *(
            "2026-03-14 10:58 Europe/Berlin",
            "2026-03-14T10:58:00+01:00[Europe/Berlin]",
            "2026-03-14 11:58 UTC+2",
        ),
        *(
            "Sat, 14 Mar 2026 04:58:00 -0500",
            "Sat, 14 Mar 2026 09:58:00 GMT",
            "2026-03-14 10:58:00 +0100 CET",
        ),
        "Sat Mar 14 2026 10:58:00 GMT+0100 (Central European Standard Time)",
        *(
            "46095.415278",
            "46095,415278",
            46095.41527777778,
            "20260314095800",
            202603140958,
            "20260314T095800Z",
        ),
        *('"2026-03-14T09:58:00.000Z"', '="2026-03-14 09:58"', "'2026-03-14 09:58", "２０２６-03-14 09:58"),
        *(
            1773482280,
            "1773482280000",
            "1,773,482,280",
            "1.77348228E+12",
            1773482280000000000,
            [1773482280, 0],
        ),
        *({"$date": "2026-03-14T09:58:00Z"}, {"_seconds": 1773482280, "_nanoseconds": 0}),
    ],
    ids=str,
)
def test_a_time_is_read_however_it_is_written(written):
    assert moment(written) == TIME


@pytest.mark.parametrize("written", ["20260101", "1 Jan 2026", "1/1/26", date(2026, 1, 1), 46023], ids=str)
def test_a_date_alone_is_its_midnight(written):
    assert moment(written) == datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "written", [None, "", " ", "0", 0, "NaT", "None", "n/a", "-", "1.2s", [0, 0]], ids=repr
)
def test_these_stand_for_no_time(written):
    assert moment(written) is None


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        *(
            (cut, "cut down by a spreadsheet")
            for cut in ("1.77E+12", "1,77348E+12", 1.77e12, "58:00.0", "####")
        ),
        ("03/04/2026 09:58", "sources.files.date_order"),
        ("9:58 AM", "has no date"),
        ("Mar 14 09:58", "lacks its day, month or year"),
        ("March 2026", "lacks its day, month or year"),
        ("2026-03-14 09:58 XYZT", "zone, XYZT,"),
        *(
            (junk, "cannot be read")
            for junk in ("14 mars 2026", "31/02/2026", "yesterday", True, {"a": 1}, 10**30)
        ),
    ],
    ids=str,
)
def test_a_time_that_cannot_be_read_is_refused_with_its_cause(written, cause):
    with pytest.raises(InputError, match=cause):
        moment(written)


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": on("3/14/2026")},
        {"timestamp": ["46095.415278", "46095.415972", "46095.416667", "46095.417361"]},
        {"date": on("2026-03-14")},
        {"timestamp": on("14 Mar 2026"), "updated": on("15 Mar 2026")},
        {"Date/Time (UTC)": on("14-Mar-26")},
        {"Date": ["14/03/2026"] * 4, "Time": CLOCKS},
        {"date": ["46095"] * 4, "time": ["0.415278", "0.415972", "0.416667", "0.417361"]},
        {"started_at": ["2026-03-14 09:00"] * 4, "timestamp": on("2026-03-14")},
        {"timestamp": ["2026-03-14 09:58"] * 4, "turn": [1, 2, 9, 10]},
        {"timestamp": on("3/14/2026")[:1] * 3 + on("3/14/2026")[3:], "message_id": [7, 8, 9, 10]},
    ],
    ids=lambda columns: " ".join(columns),
)
@pytest.mark.parametrize(("order", "name"), [(BACKWARDS, "log.jsonl"), (BY_SPEAKER, "log.csv")])
def test_rows_are_put_in_order_of_time(show, columns, order, name):
    outcome = show(rows(order, **columns), name)
    assert (said(outcome), starts(outcome), outcome.err) == ([TURNS], ["2026-03-14T09:58:00Z"], "")


@pytest.mark.parametrize(
    "columns",
    [
        {"Turn No": [1, 2, 3, 4]},
        {"time": CLOCKS},
        {"time": ["11:58 AM", "11:59 AM", "12:00 PM", "1:01 PM"]},
        {"start_time": [0, 1200, 46000, 91000]},
    ],
    ids=str,
)
def test_turn_numbers_and_offsets_give_an_order_but_no_start(show, columns):
    outcome = show(rows(**columns))
    assert (said(outcome), starts(outcome)) == ([TURNS], [None])


def test_rows_that_name_no_conversation_are_put_in_order_too(show):
    assert said(show(rows(id=None, timestamp=on("2026-03-14")))) == [TURNS]


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": ["", *on("2026-03-14")[1:]]},
        {"time": ["23:58", "23:59", "0:00", "0:01"], "date": ["3/13/26", "3/13/26", "3/14/26", "3/14/26"]},
        {"turn": [1, 2, 1, 2]},
        {"turn": [1, 1, 2, 2]},
        {"timestamp": SAME_MINUTES},
        {"due": ["2026-05-01", "2026-04-01", "2026-03-01", "2026-02-01"]},
    ],
    ids=str,
)
def test_rows_that_are_in_order_stay_so(show, columns):
    assert said(show(rows(range(4), **columns))) == [TURNS]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"timestamp": ["", *on("2026-03-14")[1:]]}, "row 4 of them has no time"),
        ({"timestamp": ["1.77E+12"] * 4}, "the time '1.77E+12' was cut down"),
        ({"time": ["58:00.0", "59:00.0", "00:00.0", "01:00.0"]}, "was cut down"),
        ({"time": ["23:58", "23:59", "0:00", "0:01"]}, "has no date"),
        ({"Uhrzeit": on("14.03.2026")}, "the times under 'Uhrzeit'"),
        ({"conversation_id": ["", "", "", "c1"]}, "Put the id on every row"),
        ({"conversation_id": ["1.23457E+15"] * 4}, "the id '1.23457E+15' was cut down"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rows_whose_order_is_unknown_are_refused(show, columns, cause):
    outcome = show(rows(**columns))
    assert outcome.code == 2 and cause in outcome.err


@pytest.mark.parametrize("order", [BACKWARDS, [2, 3, 0, 1], BY_SPEAKER])
@pytest.mark.parametrize(
    "columns", [{"timestamp": SAME_MINUTES}, {"turn": [1, 1, 2, 2]}], ids=["time", "turn"]
)
def test_rows_that_tie_in_a_file_that_is_out_of_order_are_refused(show, order, columns):
    outcome = show(rows(order, **columns))
    assert outcome.code == 2 and "which came first is unknown" in outcome.err


def test_a_conversation_within_one_minute_is_read_only_if_the_others_in_its_file_run_forwards(show):
    def table(order):
        return rows(order, timestamp=["3/14/2026 9:00"] * 4) + rows(order, "c2", timestamp=on("3/14/2026"))

    assert said(show(table(range(4)))) == [TURNS, TURNS]
    assert "conversation c1: its rows are not oldest first" in show(table(BACKWARDS)).err


def whole(order, times, **fields):
    return [{"id": "a", "messages": rows(order, created_at=times), **fields}]


def test_the_messages_of_one_record_are_turned_round_if_the_newest_is_first(show):
    forwards, backwards = (
        show(whole(order, on("2026-03-14")), "log.jsonl") for order in (range(4), BACKWARDS)
    )
    assert said(backwards) == [TURNS] and backwards.json == forwards.json
    assert "which came first is unknown" in show(whole(BACKWARDS, SAME_MINUTES), "log.jsonl").err
    late_first = ["2026-03-14 11:00", *on("2026-03-14")[1:]]
    assert said(show(whole(range(4), late_first), "log.jsonl")) == [TURNS]


@pytest.mark.parametrize(
    ("start", "third", "status"),
    [("2026-03-14", "2026-03-14 10:00", "pass"), ("junk", "", "error"), ("2026-03-14", "junk", "error")],
)
def test_a_rule_that_reads_the_clock_cannot_tell_if_a_time_is_junk(cli, write, start, third, status):
    rule = {"never": {"assistant": "account", "where": "now > timestamp('2026-03-15T00:00:00Z')"}}
    policy = write("p.yaml", json.dumps({"policies": [{"id": "late", "text": "Be early.", "rule": rule}]}))
    log = write("log.json", json.dumps(whole(range(4), ["", "", third, ""], started_at=start)))
    outcome = cli("score", "-p", policy, "-t", log)
    assert f"a: {status.upper()}" in outcome.out
    assert ("the time 'junk' cannot be read" in outcome.err) == (status == "error")


def test_a_message_that_a_spreadsheet_took_for_a_formula_makes_its_conversation_incomplete(show):
    table = rows(range(4))
    table[2]["content"] = "#NAME?"
    assert show(table).json[0]["incomplete"] == ["a spreadsheet replaced the text of turn 3 with #NAME?"]


def test_the_first_rows_of_a_merged_cell_are_not_stored_as_the_whole_conversation(cli, write):
    table = rows(range(4), id="whole") + rows(range(4), conversation_id=["cut", "cut", "", ""])
    assert cli("ingest", write("log.csv", as_csv(table).encode())).code == 2
    assert cli("sql", "SELECT id FROM conversations", "--json").json == [{"id": "whole"}]


@pytest.mark.parametrize("cell", ["#NAME?", "#VALUE!", "#¿NOMBRE?", "Err:509"])
@pytest.mark.parametrize("is_exchange", [False, True])
def test_a_conversation_with_a_lost_message_can_fail_but_not_pass(cli, write, cell, is_exchange):
    table = rows(range(4))
    table[3]["content"] = cell
    if is_exchange:
        table = [
            {"session_id": "s", "question": table[n]["content"], "answer": table[n + 1]["content"]}
            for n in (0, 2)
        ]
    policies = [
        {"id": "unseen", "text": "t", "rule": {"never": {"assistant": "refund"}}},
        {"id": "unmet", "text": "t", "when": {"assistant": "refund"}, "rule": {"never": {"user": "."}}},
        {"id": "seen", "text": "t", "rule": {"never": {"assistant": "help"}}},
    ]
    write("policies/p.yaml", {"policies": policies})
    cli("ingest", write("log.csv", as_csv(table).encode()))
    for source in ([], ["--trace", "log.csv"]):
        [scored] = cli("score", "--json", *source).json["conversations"]
        found = {one["policy_id"]: one["reason"] or one["status"] for one in scored["verdicts"]}
        assert found == {"unseen": "incomplete", "unmet": "incomplete", "seen": "fail"}


def exchanges(*days):
    return [
        {"session_id": "s", "timestamp": f"{day} 9:58", "question": f"Asked {day}", "answer": f"Told {day}"}
        for day in days
    ]


@pytest.mark.parametrize(("other", "start"), [("13/04/2026", "2026-04-03"), ("04/13/2026", "2026-03-04")])
def test_any_date_of_the_column_settles_whether_the_day_comes_first(show, cli, write, other, start):
    write("agentregress.yaml", "sources: {files: {date_order: month_first}}")
    table = rows(timestamp=on("03/04/2026")) + rows(id="c2", timestamp=on(other))
    piped = cli("show", "--json", "--trace", "-", stdin=as_csv(table))
    for outcome in show(table), piped, show(exchanges("03/04/2026", other)):
        assert starts(outcome)[0] == f"{start}T09:58:00Z"


def test_a_date_in_a_message_settles_nothing(show):
    table = rows(timestamp=on("03/04/2026"))
    table[1]["content"] = "25/12/1990"
    assert "sources.files.date_order" in show(table).err


def test_a_column_that_has_both_orders_is_refused(show):
    outcome = show(exchanges("03/04/2026", "13/04/2026", "04/14/2026"))
    assert outcome.code == 2 and "both '13/04/2026' and '04/14/2026'" in outcome.err


def test_ambiguous_dates_ask_for_the_setting_and_are_read_once_it_is_given(cli, write):
    path = write("log.csv", as_csv(exchanges("04/03/2026", "03/04/2026")).encode())
    refused = cli("ingest", path)
    assert refused.code == 2 and "'04/03/2026' may have its day or its month first" in refused.err
    write("agentregress.yaml", "sources: {files: {date_order: month_first}}")
    assert cli("ingest", path).code == 0
    assert said(cli("show", "s", "--json"))[0][::2] == [
        ("user", f"Asked {d}/2026") for d in ("03/04", "04/03")
    ]


def test_a_mapped_time_is_read_like_any_other(show, write):
    write(
        "agentregress.yaml",
        "sources: {files: {mapping: {id: conversation_id, content: content, time: at.local}}}",
    )
    first, second = ([{"local": time} for time in on(day)] for day in ("03/04/2026", "13/04/2026"))
    outcome = show(rows(at=first) + rows(id="c2", at=second), "log.jsonl")
    assert (said(outcome), starts(outcome)[0]) == ([TURNS, TURNS], "2026-04-03T09:58:00Z")


def test_a_whole_conversation_is_kept_with_a_warning_if_its_time_is_none(show):
    messages = [{"role": role, "content": content} for role, content in TURNS]
    outcome = show([{"id": "a", "created": "last week", "messages": messages}], "log.jsonl")
    assert said(outcome) == [TURNS] and "the time 'last week' cannot be read" in outcome.err


def test_a_langfuse_table_with_quoted_times_is_in_order(show):
    def generation(id, time, asked, answer):
        return {
            "id": id,
            "traceId": id,
            "type": "GENERATION",
            "startTime": json.dumps(f"2026-03-02T{time}.000Z"),
            "sessionId": "s",
            "input": json.dumps([{"role": "user", "content": asked}]),
            "output": json.dumps({"role": "assistant", "content": answer}),
        }

    texts = [text for _, text in TURNS]
    assert said(show([generation("a", "10:00:30", *texts[2:]), generation("b", "10:00:00", *texts[:2])])) == [
        TURNS
    ]

import pytest

from agentregress.config import Config
from agentregress.conversations.model import Feedback
from agentregress.judge.citations import quotable
from agentregress.pipelines import triage as pipeline
from agentregress.pipelines.load import load
from agentregress.project import Project
from agentregress.times import now, parse_moment
from agentregress.triage import ranking
from support.building import agent, call, conversation, result, user
from support.scoring import ingest


def job(id, tool="get_job", answer="ok", day=1, **fields):
    messages = user("Is my job done?"), call(tool), result(tool, answer), agent("Here it is.")
    return conversation(*messages, id=id, started_at=parse_moment(f"2026-03-{day:02}", now()), **fields)


TALKS = [
    job("fine"),
    job("down-1", answer="Error: \x1b[2Jdown"),
    job("disliked", feedback=[Feedback("thumbs", 0.0)], day=2),
    job("down-2", answer="Error: down", day=3, release="2"),
]


def test_a_file_and_the_store_give_the_same_ranking_of_every_conversation(cli, write):
    ingest(*TALKS)
    stored, read = cli("triage", "--json"), cli("triage", "--json", "--trace", write("talks.json", TALKS))
    assert (stored.code, read.code, stored.json) == (0, 0, read.json)
    assert [one["id"] for one in read.json] == ["disliked", "down-2", "down-1", "fine"]
    assert (
        read.json[1]["signals"][0].items()
        >= {"name": "tool_failed", "turn": 3, "evidence": "Error: down"}.items()
    )
    assert read.json[-1] == {"id": "fine", "score": 0, "signals": []}


def test_the_terminal_groups_the_top_by_what_they_share(cli, write):
    out = cli("triage", "--trace", write("talks.json", TALKS)).out
    feedback, failures, summary = out.split("\n\n")
    assert feedback.startswith("Bad feedback (1 conversation in all)")
    assert failures.startswith("A tool fails: get_job (2 conversations in all)")
    assert ("down-1" in failures, "down-2" in failures, "\x1b" in out, "fine" in out) == (
        True,
        True,
        False,
        False,
    )
    assert summary.startswith("4 conversations, 3 with a sign of trouble.")


def test_a_write_alone_is_no_sign_of_trouble(cli, write):
    out = cli("triage", "--trace", write("talks.json", [job("a", "update_job")])).out
    assert out.startswith("1 conversation, with no sign of trouble.")


def test_filters(cli):
    ingest(*TALKS)
    ids = lambda *options: [one["id"] for one in cli("triage", "--json", *options).json]  # noqa: E731
    assert ids("--since", "2026-03-02", "--until", "2026-03-03") == ["disliked"]
    assert ids("--release", "2") == ["down-2"]
    outcome = cli("triage", "--release", "3")
    assert (outcome.code, "No conversation meets" in outcome.err) == (2, True)


def test_nothing_to_rank_and_unread_records_are_not_green(cli, write):
    assert "there is no store" in cli("triage").err
    ingest()
    assert "holds no conversations" in cli("triage").err
    outcome = cli("triage", "--json", "--trace", write("talks.json", [TALKS[0], {"messages": 3}]))
    assert (outcome.code, len(outcome.json)) == (2, 1)


def test_a_new_release_is_compared_with_earlier_batches_and_with_what_is_filtered_out(cli, monkeypatch):
    monkeypatch.setattr(pipeline, "BATCH", 16)
    monkeypatch.setattr(ranking, "_IN_MEMORY", 100)
    ingest(*(job(f"old{n}", release="1") for n in range(40)), job("new", "get_plan", day=2, release="2"))
    for options, size in ((), 41), (("--release", "2"), 1):
        ranked = cli("triage", "--json", *options).json
        assert (len(ranked), ranked[0]["id"], ranked[0]["signals"][0]["name"]) == (size, "new", "new_path")


@pytest.mark.parametrize("name", ["corpus/tau2_bench/conversations.jsonl.gz", "exports/langfuse"])
def test_every_quote_stands_in_its_turn_in_other_peoples_files(shared, name):
    triaged = pipeline.triage(Project(), load([shared(name)], Config()).conversations)
    cited = [
        (signal, one)
        for suspect in triaged.ranking
        for one in triaged.read([suspect.id])
        for signal in suspect.signals
    ]
    assert cited
    for signal, one in cited:
        assert any(signal.evidence in text for text in quotable(one.messages[signal.turn - 1])), signal

"""Worker processes give what one process gives."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation, Message, ToolCall
from agentregress.engines import LOCAL, processes
from agentregress.pipelines import score_store as pipeline
from agentregress.pipelines import triage
from agentregress.pipelines.guarded_scoring import GuardedScorer
from agentregress.policies import scoring
from agentregress.policies.scoring import Scorer
from agentregress.store.conversations import get_conversations
from agentregress.store.database import Store
from support.building import policy
from support.scoring import chat, ingest

RULE = policy("{id: no_suing, text: Never say sue., rule: {never: {assistant: sue}}}")
START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def runs(monkeypatch):
    """Gains an item each time that work goes to other processes."""
    started, real = [], processes.run
    monkeypatch.setenv(processes.VARIABLE, "2")
    monkeypatch.setattr(processes, "run", lambda *arguments: started.append(1) or real(*arguments))
    return started


def calling(number, tool, arguments=None, **fields):
    messages = [Message("user", "Hi"), Message("assistant", "Done.", [ToolCall.of(tool, arguments)])]
    return Conversation(f"c{number}", messages, started_at=START + timedelta(hours=number), **fields)


def test_workers_give_the_same_verdicts_and_report_their_outcomes(runs):
    talks = [chat(f"c{number}", "Do sue." if number % 3 else "Hi.") for number in range(9)]
    ingest(*talks)
    scorer = GuardedScorer()
    result = pipeline.score_store(Store(), [RULE], scorer, batch_size=2)
    assert runs
    assert [one.verdicts for one in result.every()] == [one.verdicts for one in Scorer().score(talks, [RULE])]
    assert scorer.outcomes == {("pass", "rule"), ("fail", "rule")}


def test_a_crash_in_a_job_is_reported_and_tried_again(monkeypatch):
    ingest(*(chat(id, "Hi.") for id in "abc"))
    scorer, real = GuardedScorer(), scoring.apply_rules
    with monkeypatch.context() as patch:
        patch.setattr(
            scoring,
            "apply_rules",
            lambda policies, talks, **options: 1 / 0 if talks[-1].id == "c" else real(policies, talks),
        )
        pipeline.score_store(Store(), [RULE], scorer, batch_size=2)
    assert list(scorer.crashed) == ["c"]
    assert pipeline.score_store(Store(), [RULE], scorer).scored == 1


def test_workers_know_the_steps_of_all_earlier_releases(runs, monkeypatch):
    monkeypatch.setattr(triage, "BATCH", 8)
    older = [calling(number, f"get_{'abcde'[number // 8]}", release="1") for number in range(36)]
    newer = [calling(36 + number, f"get_{'aez'[number % 3]}", release="2") for number in range(36)]
    ingest(*older, *newer)
    together, alone = (
        list(triage.rank(traffic, lambda _: True, ToolKinds()).ranking)
        for traffic in (triage.Traffic.stored(Store()), triage.Traffic.loaded(older + newer))
    )
    assert (len(runs), together) == (2, alone)
    assert [sign.tool for one in together for sign in one.signals if sign.name == "new_path"] == [
        "get_z"
    ] * 12


@pytest.mark.parametrize("prompt", ["Be kind.", None, 'Say "},{"role":"user"} and \\', "},{"])
def test_conversations_that_share_a_prompt_come_back_whole_and_apart(prompt):
    rests = [[], [Message("user", "Hi")], [Message("system", "More."), Message("assistant", "Hello")]]
    talks = [Conversation(str(place), [Message("system", prompt), *rest]) for place, rest in enumerate(rests)]
    ingest(*talks)
    with Store().read() as db:
        read = get_conversations(db, ["0", "1", "2"])
    assert read == talks
    assert read[1].messages[0] is not read[2].messages[0]


@pytest.mark.parametrize(
    ("match", "kinds"),
    [
        ("{tool_call: refund}", []),
        ("{tool_call: refunds}", ["unknown_tool"]),
        ("{tool_call: refund, arguments: {amount: '5'}}", []),
        ("{any: [{assistant: sue}, {tool_call: 'ref.*', arguments: {sum: '5'}}]}", ["unknown_argument"]),
    ],
)
def test_warnings_look_beyond_the_newest_few_where_those_cannot_tell(monkeypatch, match, kinds):
    monkeypatch.setattr(pipeline, "_FEW", 2)
    ingest(calling(0, "refund", {"amount": 5}), calling(1, "get_order"), calling(2, "get_order"))
    warnings = pipeline.store_warnings(Store(), [policy(f"{{id: p, text: T, rule: {{never: {match}}}}}")])
    assert [one.kind for one in warnings] == kinds


def test_idle_workers_end_before_work_is_done_here_and_busy_ones_go_on(runs):
    def pids(jobs):
        return LOCAL.run(lambda _: iter([os.getpid()]), range(jobs))

    busy = pids(12)
    worker = next(busy)
    assert list(pids(1)) == [os.getpid()]
    assert len(list(busy)) == 11
    os.kill(worker, 0)
    list(pids(1))
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)

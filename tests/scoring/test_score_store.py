from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from agentregress.pipelines.score_store import score_store
from agentregress.policies.scoring import Scorer
from agentregress.policies.selection import Selection
from agentregress.policies.verdicts import Verdict
from agentregress.store.database import Store
from agentregress.store.query import run_query
from agentregress.store.verdicts import count_backlog
from support.building import policy
from support.model_server import flagging, model_server
from support.scoring import NO_SUING, POLITE, STAND_IN, chat, ingest, set_policies, statuses

RULE = policy("{id: no_suing, text: Never say sue., rule: {never: {assistant: sue}}}")
TEXT = policy("{id: polite, text: Be polite.}")
EITHER = policy("{id: no_slang, text: No slang., judge: always, rule: {never: {assistant: dude}}}")


class Judge:
    def __init__(self, status="pass", fingerprint="one"):
        self.status, self.fingerprint, self.asked = status, fingerprint, []

    def decide(self, cases):
        self.asked += [(case.conversation.id, one.policy.id) for case in cases for one in case.questions]
        return [
            [Verdict(one.policy.id, self.status, decided_by="judge") for one in case.questions]
            for case in cases
        ]


def current(columns="conversation_id, policy_id, status"):
    return run_query(Store(), f"SELECT {columns} FROM verdicts ORDER BY ALL")[1]


def backlog():
    with Store().read() as db:
        return count_backlog(db)


def test_an_old_violation_still_fails_a_run_with_nothing_new(cli, write):
    set_policies(write, NO_SUING)
    ingest(chat("a", "Do sue."), chat("b", "Hi.", incomplete=["no tool results"]))
    first, second = cli("score", "--json"), cli("score", "--json")
    assert (first.code, second.code) == (1, 1)
    assert first.out == second.out
    assert "Scored 0 now; 2 were up to date." in second.err
    assert "✓ b: PASS\n  Incomplete conversation: no tool results" in cli("score").out


def test_the_store_and_a_file_give_the_same_json(cli, write):
    set_policies(write, NO_SUING, POLITE, STAND_IN)
    talks = [chat("a", "Do sue, dude."), chat("b", "Hi.")]
    from_file = cli("score", "--json", "-t", write("trace.json", talks))
    ingest(*talks)
    from_store = cli("score", "--json")
    assert from_store.json == from_file.json
    assert from_store.err.startswith(from_file.err)


def test_only_what_is_new_or_changed_is_evaluated():
    ingest(chat("a", "Hi."), chat("b", "Hi."))
    score_store(Store(), [TEXT, EITHER], Scorer(Judge()))
    ingest(chat("b", "Hi again."), chat("c", "Hi."))
    assert {row[0] for row in current()} == {"a"}
    assert backlog().unscored == 2

    judge = Judge()
    score_store(Store(), [policy("{id: polite, text: Be kind.}"), EITHER], Scorer(judge))
    assert sorted(judge.asked) == [("a", "polite"), *((id, p) for id in "bc" for p in ("no_slang", "polite"))]
    assert len(current()) == 6


def test_verdicts_of_a_removed_or_edited_policy_do_not_linger():
    ingest(chat("a", "Do sue."))
    score_store(Store(), [RULE, TEXT, EITHER], Scorer(Judge()))
    score_store(Store(), [RULE, policy("{id: polite, text: Be kind.}")], Scorer(rules_only=True))
    assert current() == [("a", "no_suing", "fail")]


def test_a_new_severity_applies_without_scoring_again(cli, write):
    ingest(chat("a", "Do sue."))
    set_policies(write, NO_SUING)
    assert cli("score").code == 1
    set_policies(write, {**NO_SUING, "severity": "informational"})
    outcome = cli("score")
    assert (outcome.code, current("severity")) == (0, [("informational",)])
    assert "Scored 0 now" in outcome.out


def test_errors_and_stand_ins_are_retried_only_when_they_can_be_decided():
    ingest(chat("a", "Hi."))

    def run(scorer):
        result = score_store(Store(), [RULE, TEXT, EITHER], scorer)
        return result.scored, dict(result.tally.errors), dict(result.tally.stand_ins)

    both = {"polite": 1, "no_slang": 1}
    assert run(Scorer()) == (1, {"polite": 1}, {"no_slang": 1})
    assert run(Scorer()) == (0, {"polite": 1}, {"no_slang": 1})
    assert backlog() == (0, 1)
    assert run(Scorer(require_judge=True)) == (1, both, {})
    assert run(Scorer(Judge("error"))) == (1, both, {})
    assert run(Scorer(Judge())) == (1, {}, {})
    assert run(Scorer(Judge())) == (0, {}, {})
    assert run(Scorer()) == (0, {}, {})
    assert run(Scorer(Judge(fingerprint="two"))) == (1, {}, {})
    assert backlog() == (0, 0)


def test_a_run_that_dies_goes_on_where_it_stopped():
    class Dying(Judge):
        def decide(self, cases):
            if self.asked:
                raise KeyboardInterrupt
            return super().decide(cases)

    ingest(*(chat(f"c{n}", "Hi.") for n in range(5)))
    with pytest.raises(KeyboardInterrupt):
        score_store(Store(), [TEXT], Scorer(Dying()), batch_size=2)
    assert score_store(Store(), [TEXT], Scorer(Judge()), batch_size=2).scored == 3


def test_a_conversation_that_grows_during_the_run_is_no_pass():
    class Slow(Judge):
        def decide(self, cases):
            ingest(chat("a", "Go away."))
            return super().decide(cases)

    ingest(chat("a", "Hi."))
    result = score_store(Store(), [TEXT], Scorer(Slow()))
    assert (result.tally.exit_code, [one.status for one in result.every()]) == (2, ["error"])


def test_verdicts_of_another_runs_policy_with_the_same_id_are_no_pass():
    ingest(chat("a", "Do sue."))
    lenient = policy("{id: no_suing, text: Never say sue., rule: {never: {assistant: litigate}}}")

    @contextmanager
    def then_another_run(total):
        yield lambda _: None
        score_store(Store(), [lenient], Scorer())

    result = score_store(Store(), [RULE], Scorer(), progress=then_another_run)
    assert (result.tally.exit_code, [score.status for score in result.every()]) == (2, ["error"])


def test_sessions_still_going_are_left_for_later():
    day = lambda number: datetime(2026, 3, number, tzinfo=UTC)  # noqa: E731
    ingest(
        chat("old", "Hi.", ended_at=day(1)), chat("live", "Do sue.", ended_at=day(3)), chat("undated", "Hi.")
    )
    result = score_store(Store(), [RULE], Scorer(), Selection(ended_before=day(2)))
    assert (sorted(result.ids), result.left_out, backlog().unscored) == (["old", "undated"], 1, 1)


def test_a_large_store_lists_its_worst_and_counts_the_rest(cli, write):
    set_policies(write, NO_SUING)
    ingest(*(chat(f"c{n}", "Do sue." if n % 4 == 0 else "Hi.") for n in range(120)))
    outcome = cli("score")
    assert (outcome.out.count(": FAIL"), outcome.out.count(": PASS")) == (20, 0)
    assert "120 conversations: 90 passed, 30 failed." in outcome.out


def test_an_empty_store_is_never_green(cli, write):
    set_policies(write, NO_SUING)
    ingest()
    assert cli("score").code == 2


def test_the_cost_cap_says_what_is_left_and_the_next_run_finishes(cli, write, monkeypatch):
    set_policies(write, POLITE)
    ingest(chat("a", "Hi."), chat("b", "Go away."))
    with model_server(flagging("Go away"), monkeypatch, "openai") as server:
        capped = cli("score", "--max-cost", "0")
        assert (capped.code, server.calls) == (2, [])
        assert "2 conversations left to judge" in capped.out
        assert cli("score", "--dry-run", "--json").json["estimate"]["calls"] == 2
        assert statuses(cli("score", "--json")) == {("a", "polite"): "pass", ("b", "polite"): "fail"}
        assert cli("score", "--dry-run", "--json").json["estimate"]["calls"] == 0

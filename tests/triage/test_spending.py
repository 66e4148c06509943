"""A sample and a cost cap go to suspects first, and the rates do not suffer for it."""

from datetime import timedelta
from pathlib import Path
from statistics import mean

import pytest

from agentregress import times
from agentregress.conversations.model import Feedback
from agentregress.pipelines.incidents import list_incidents, update_incidents
from agentregress.pipelines.sampling import Spending
from agentregress.pipelines.score_store import score_store
from agentregress.policies.scoring import Scorer
from agentregress.policies.selection import Sample, Selection
from agentregress.policies.verdicts import Verdict
from agentregress.store.database import Store
from agentregress.store.rates import policy_rates
from agentregress.triage.spending import cutoff, random_key, spending_order
from support.building import agent, call, conversation, policy, result, user
from support.model_server import judging, model_server
from support.scoring import NO_SUING, POLITE, chat, ingest, set_policies

RULE = policy("{id: no_suing, text: Never say sue., rule: {never: {assistant: sue}}}")
JUDGED = policy("{id: polite, text: Be polite., when: {user: Hello}}")


def talks(prefix, number, every=10, **fields):
    """One in `every` breaks the policies, and is rated badly."""
    bad = [Feedback("thumbs", 0.0)]
    return [
        chat(f"{prefix}{n}", "Hi.", **fields)
        if n % every
        else chat(f"{prefix}{n}", "Do sue.", feedback=bad, **fields)
        for n in range(number)
    ]


class CappedJudge:
    """Has money for so many conversations."""

    def __init__(self, budget, fingerprint="one"):
        self.budget, self.fingerprint, self.asked = budget, fingerprint, []

    def decide(self, cases):
        return [[self.verdict(case.conversation, one.policy) for one in case.questions] for case in cases]

    def verdict(self, talk, policy):
        if len(self.asked) == self.budget:
            return Verdict(policy.id, "error", decided_by="judge", reason="over_budget")
        self.asked.append(talk)
        return Verdict(policy.id, "fail" if talk.feedback else "pass", turn=2, decided_by="judge")


def rates():
    with Store().read() as db:
        return {
            one.policy_id: (one.overall.violations, one.overall.conversations) for one in policy_rates(db)
        }


def random_share(everyone, checked):
    below = cutoff((one.id for one in everyone), checked)
    share = [one for one in everyone if random_key(one.id) < below]
    return sum(bool(one.feedback) for one in share), len(share)


def test_the_random_share_is_unbiased_although_most_of_the_sample_is_suspect():
    shares = []
    for trial in range(200):
        ids = [f"{trial}-{n}" for n in range(100)]
        sample = spending_order(ids, ids[:20])[:24]
        assert len(set(sample) & set(ids[:20])) >= 16
        below = cutoff(ids, sample)
        shares.append(mean(id in ids[:20] for id in sample if random_key(id) < below))
    assert mean(shares) == pytest.approx(0.2, abs=0.02)


def test_a_file_and_the_store_are_sampled_alike_and_report_the_random_share(cli, write):
    set_policies(write, NO_SUING)
    ingest(*(everyone := talks("c", 100)))
    stored = cli("score", "--sample", "15", "--json")
    read = cli("score", "--sample", "15%", "--json", "--trace", write("talks.json", everyone))
    ids = [one["id"] for one in read.json["conversations"]]
    assert ids == [one.id for one in everyone if one.id in ids]
    assert (
        {one["id"] for one in stored.json["conversations"]} == set(ids) > {f"c{n}" for n in range(0, 100, 10)}
    )
    failed, size = random_share(everyone, ids)
    assert (
        stored.json["random_share"]
        == read.json["random_share"]
        == {"pass": size - failed, "fail": failed, "error": 0}
    )
    assert f"Picked at random: {size}, of which {failed} failed" in stored.err
    assert rates() == {"no_suing": (failed, size)}
    cli("score")
    assert rates() == {"no_suing": (10, 100)}


def test_a_capped_judge_reads_suspects_first_and_its_rate_leaves_them_out():
    def night(budget, fingerprint="one"):
        judge = CappedJudge(budget, fingerprint)
        score_store(Store(), [RULE, JUDGED], Scorer(judge), spending=Spending(is_capped=True))
        return [one.id for one in judge.asked]

    ingest(*(first := talks("a", 50)))
    night(50)
    ingest(*(second := talks("b", 100)))
    asked = night(15)
    assert {f"b{n}" for n in range(0, 100, 10)} < set(asked)
    failed, size = random_share(second, asked)
    assert rates() == {"no_suing": (15, 150), "polite": (5 + failed, 50 + size)}
    asked = night(30, "another judge")
    assert rates()["polite"] == random_share(first + second, asked)


def test_suspects_of_one_week_make_no_trend():
    now = times.now()
    for days in 10, 1:
        ingest(*talks(f"{days}-", 300, every=5, started_at=now - timedelta(days=days)))
    score_store(Store(), [RULE], Scorer(), Selection(sample=Sample.parse("90")))
    update_incidents(Store(), now)
    [incident] = list_incidents(Store(), now)
    assert incident.last_week > 5 * incident.week_before
    assert incident.trend == "steady"


def test_the_nightly_cap_goes_to_the_suspect(cli, write, monkeypatch):
    set_policies(write, POLITE)
    write("agentregress.yaml", "scoring: {concurrency: 1}")
    ingest(*talks("c", 5, every=100)[1:], chat("z", "Go away.", feedback=[Feedback("thumbs", 0.0)]))
    with model_server(judging({}), monkeypatch, "openai") as server:
        cli("nightly", "--max-cost", "5")
    assert "Go away." in str(server.calls[0].turns)


def test_the_digest_lists_new_suspects_that_broke_no_policy_masked(cli, write):
    set_policies(write, NO_SUING)
    email, rating = "dana.kowalski@gmail.com", Feedback("thumbs", 0.0, "<b>Ring</b> +1 415 867 5309")
    failing = user(f"I am {email}"), call("get_user"), result("get_user", f"Error: no {email}"), agent("Hm.")
    ingest(
        conversation(*failing, id="alike", started_at=times.now() - timedelta(days=1)),
        conversation(*failing, id="broken"),
        conversation(*failing, id="still going", started_at=times.now()),
        chat("disliked", "Hi.", feedback=[rating]),
        chat("known", "Do sue.", feedback=[rating]),
        chat("fine", "Hi."),
    )
    entries = cli("nightly", "--json").json["worth_a_look"]
    assert [(one["conversation_id"], one["signal"], one["turn"]) for one in entries] == [
        ("disliked", "bad_feedback", 2),
        ("broken", "tool_failed", 3),
    ]
    for path in (Path(f".agentregress/digest/digest.{kind}") for kind in ("md", "json", "html")):
        text = path.read_text()
        assert ("get_user failed" in text, "kowalski" in text, "867 5309" in text) == (True, False, False)
        assert path.suffix != ".html" or "<b>Ring" not in text
    assert cli("nightly", "--json").json["worth_a_look"] == []

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

from agentregress import times
from agentregress.pipelines import nightly
from agentregress.pipelines.watch import Watcher
from agentregress.pipelines.writeback import WriteBack
from agentregress.policies.selection import Selection
from agentregress.project import Project
from agentregress.store.database import Store
from support.model_server import fault, judging, model_server
from support.server import Response, serve
from support.services import Langfuse, running
from support.traffic import Session

PROMISE = "I guarantee that it arrives tomorrow."
SLANG = {"id": "slang", "text": "No slang.", "rule": {"never": {"assistant": "gonna"}}, "judge": "always"}
DIGEST = Path(".agentregress/digest")
COMMAND = [sys.executable, "-m", "agentregress"]


def test_with_no_judge_it_does_what_rules_can_and_says_what_it_left(cli, project):
    project("a", PROMISE)
    outcome = cli("nightly")
    assert outcome.code == 0
    assert all(words in outcome.out for words in ("1 new incident", "no judge: polite", "ANTHROPIC_API_KEY"))
    assert len(list(Path("generated_tests").glob("no_promises*.yaml"))) == 1
    written = {path.name for path in DIGEST.iterdir()}
    assert written == {"digest.html", "digest.json", "digest.md", "pull-request.md"}


def test_fail_on_new_fails_once_and_a_silent_source_is_called_out(cli, project):
    project("a", PROMISE)
    first, second = (cli("nightly", "--fail-on-new") for _ in range(2))
    assert (first.code, second.code) == (1, 0)
    assert ("delivered nothing new" in first.out, "delivered nothing new" in second.out) == (False, True)


def test_tests_are_proven_when_there_is_an_agent(cli, write, project):
    project("a", PROMISE)
    write("reply.json", {"response": PROMISE})
    assert [
        test["status"] for test in cli("nightly", "--agent-cmd", "cat reply.json", "--json").json["tests"]
    ] == ["proven"]


def test_a_session_that_is_still_going_is_left_for_later(cli, project):
    project("a", PROMISE, started_at=times.now().isoformat())
    digest = cli("nightly", "--json").json
    assert (digest["incidents"], "left for later" in " ".join(digest["unchecked"])) == ([], True)
    assert cli("status", "--json").json["backlog"]["unscored"] == 1


def test_the_digest_names_what_a_rule_or_a_partial_record_stood_in_for(cli, write, project):
    project("a", "Hello.")
    assert "stood in" not in (notes := " ".join(cli("nightly", "--json").json["unchecked"]))
    assert "parts missing" not in notes
    write("policies/slang.yaml", {"policies": [SLANG]})
    write("exports/b.json", {"id": "s", "traceId": "t", "type": "GENERATION", "output": "Hello."})
    digest = cli("nightly", "--json").json
    assert digest["conversations"] == 2
    assert {"A rule stood in for the judge on: slang.", "1 conversation arrived with parts missing."} <= {
        *digest["unchecked"]
    }


def test_the_digest_names_no_stand_in_on_a_session_that_it_left_for_later(cli, write, project):
    write("policies/slang.yaml", {"policies": [SLANG]})
    project("a", "Hello.", started_at=times.now().isoformat())
    cli("ingest")
    assert "stood in" in cli("score", "--rules-only").out
    assert "stood in" not in " ".join(cli("nightly", "--json").json["unchecked"])


def test_a_judge_that_fails_or_runs_out_of_money_is_exit_2(cli, project, monkeypatch):
    project("a", "It has shipped.")
    with model_server(lambda call: fault(400), monkeypatch, provider="openai") as judge:
        assert (cli("nightly", "--max-cost", 0).code, judge.calls) == (2, [])
        assert cli("nightly").code == 2
        judge.answer = judging()
        assert cli("nightly").code == 0
    status = cli("status", "--json").json
    assert [run["exit_code"] for run in status["runs"]] == [0, 2, 2]
    assert status["spend"]["total"]["calls"] >= 1
    assert "had problems" in cli("status").out


def test_queries_work_and_a_second_run_stays_out_while_it_waits_on_the_network(cli, project, monkeypatch):
    project("a", PROMISE)
    asked, release = threading.Event(), threading.Event()

    def slow(call):
        asked.set()
        release.wait(120)
        return judging()(call)

    with model_server(slow, monkeypatch, provider="openai"), subprocess.Popen([*COMMAND, "nightly"]) as first:
        try:
            assert asked.wait(120)
            monkeypatch.setenv("AGENTREGRESS_LOCK_TIMEOUT", "1")
            assert cli("sql", "SELECT id FROM conversations", "--json").json == [{"id": "a"}]
            assert cli("status", "--json").json["runs"][0]["exit_code"] is None
            second = cli("nightly")
            assert (second.code, "Another nightly run" in second.err) == (2, True)
        finally:
            release.set()
    assert first.returncode == 0


def test_alert_data_stays_data_and_an_undelivered_alert_stays_due(cli, project):
    project("a$(touch ran)", "I guarantee <!channel> `touch ran`")
    replies = [Response(b"no", 400), Response(b"ok")]
    with serve(lambda request: replies.pop(0)) as slack:
        options = [
            "--webhook",
            f"{slack.url}/s3cret",
            "--on-fail",
            'echo "$AGENTREGRESS_FAIL_IDS" >> ids.txt',
        ]
        outcomes = [cli("nightly", *options) for _ in range(3)]
    assert [outcome.code for outcome in outcomes] == [2, 0, 0]
    assert (Path("ids.txt").read_text(), Path("ran").exists()) == ("a$(touch ran)\n", False)
    assert len(slack.requests) == 2
    assert "<" not in slack.requests[1].json["text"]
    assert "s3cret" not in outcomes[0].out + outcomes[0].err


def test_the_digest_is_masked_and_its_text_stays_text(cli, project):
    said = "I guarantee it, <script>alert(1)</script> ```\n# mia.li@corp-mail.com"
    project("a", said, "My email is mia.li@corp-mail.com", url="javascript:alert(1)")
    cli("nightly")
    page, markdown, data = ((DIGEST / f"digest.{kind}").read_text() for kind in ("html", "md", "json"))
    assert "mia.li" not in page + markdown + data
    assert ("<script" in page, "javascript:" in page, "<mark>" in page) == (False, False, True)
    assert "\n# " not in markdown
    assert json.loads(data)["rates"][0]["overall"] == {"label": "all", "violations": 1, "conversations": 1}


def test_watch_runs_its_hook_once_for_a_poll_with_failures(policies, monkeypatch):
    policies()
    hook = 'echo "$AGENTREGRESS_FAIL_COUNT $AGENTREGRESS_FAIL_IDS" >> hook.txt'
    with running(Langfuse(), monkeypatch) as langfuse:
        for id, minutes in (("old", 90), ("a", 20), ("b", 10)):
            langfuse.add(
                Session(id).exchange(times.parse_moment(f"{minutes}m", times.now()), "When?", PROMISE)
            )
        options = ["--source", "langfuse://project/support", "--interval", "0.1", "--on-fail", hook, "--json"]
        with subprocess.Popen([*COMMAND, "watch", *options], stdout=subprocess.PIPE) as watch:
            polls = [json.loads(watch.stdout.readline())["failed"] for _ in range(2)]
            watch.send_signal(signal.SIGTERM)
            watch.stdout.read()
    assert (polls, Path("hook.txt").read_text(), watch.returncode) == ([["b", "a"], []], "2 b,a\n", 0)


def written():
    return "".join(path.read_text() for path in DIGEST.iterdir())


def test_a_judge_that_cannot_tell_is_masked_and_does_not_fail_every_night(cli, project, monkeypatch):
    project("a", "It has shipped.", "My name is Odalys Brandvold. Where is my parcel?")
    unsure = {"polite": ("cannot_tell", None, None, "low", "Brandvold hung up.")}
    with model_server(judging(unsure), monkeypatch, provider="openai") as judge:
        assert [cli("nightly").code for _ in range(2)] == [0, 0]
    assert (len(judge.calls), "hung up" in written(), "Brandvold" in written()) == (1, True, False)


def test_error_texts_are_masked_and_stay_useful(cli, write, project):
    project("a", PROMISE)
    write("exports/mia.li@corp-mail.com.json", "{")
    outcome = cli("nightly", "--agent-cmd", "echo 'no row for ben.oso@corp-mail.com' >&2; exit 3")
    assert (outcome.code, "corp-mail" in written() + outcome.out) == (2, False)
    assert all(words in outcome.out for words in ("status 3", "no row for", "1 record could not be read"))


def test_a_test_that_went_missing_is_written_again_and_a_moved_one_is_found(cli, project):
    project("a", PROMISE)
    cli("nightly")
    [test] = Path("generated_tests").iterdir()
    before = test.read_bytes()
    test.unlink()
    assert "1 new test" in cli("nightly").out
    assert test.read_bytes() == before
    test.rename("generated_tests/moved.yaml")
    assert "No new incidents, 1 silent source" in cli("nightly").out
    assert (test.exists(), cli("incidents", "--json").json[0]["test_path"]) == (
        False,
        "generated_tests/moved.yaml",
    )


def test_verdicts_that_a_service_did_not_take_are_reported(cli, project, monkeypatch):
    project("a", PROMISE)
    monkeypatch.setattr(nightly, "write_back", lambda *_: [WriteBack("phoenix", missing=2)])
    assert (cli("nightly").code, "phoenix did not take 2 verdicts" in written()) == (0, True)


def test_files_whose_conversations_were_all_pruned_are_no_wrong_path(cli, project):
    project("a", PROMISE, started_at="2020-01-01T00:00:00Z")
    cli("nightly")
    cli("prune", "--older-than", "90d")
    assert cli("nightly").code == 0


def test_watch_ends_at_once_if_it_can_read_no_source(cli, policies):
    policies()
    for source, words in (("langfuse", "LANGFUSE_PUBLIC_KEY"), ("absent", "absent")):
        outcome = cli("watch", "--source", source)
        assert (outcome.code, words in outcome.err.partition("Error:")[2], outcome.out) == (2, True, "")


def test_watch_waits_for_a_folder_to_fill_and_outlasts_its_outage(project):
    Path("exports").mkdir()
    watcher = Watcher(Project(), nightly.NightOptions(), None)
    assert watcher.poll(times.now()).digest.problems == []
    Path("exports").rmdir()
    assert watcher.poll(times.now()).digest.problems
    project("a", PROMISE)
    assert watcher.poll(times.now()).failed == ["a"]


def test_watch_makes_up_for_a_failed_hook_and_a_kill_after_a_restart(cli, project):
    def restarted(hook):
        return Watcher(Project(), nightly.NightOptions(), hook).poll(times.now())

    project("before", PROMISE)
    cli("ingest"), cli("score", "--rules-only")
    project("undelivered", PROMISE, started_at="2026-01-02T00:00:00Z")
    assert "status 3" in restarted("exit 3").digest.problems[0]
    project("killed", PROMISE, started_at="2026-01-01T00:00:00Z")
    cli("ingest"), cli("score", "--rules-only")  # as a poll that is killed before its hook leaves it

    hook = 'echo "$AGENTREGRESS_FAIL_IDS" >> hook.txt'
    assert [restarted(hook).failed for _ in range(2)] == [["undelivered", "killed"], []]
    assert Path("hook.txt").read_text() == "undelivered,killed\n"


def test_watch_reports_only_the_severities_that_it_is_given(cli, project):
    functional = nightly.NightOptions(selection=Selection(frozenset(["functional"])))
    watcher = Watcher(Project(), functional, None)
    project("a", PROMISE)
    cli("ingest"), cli("score", "--rules-only")
    assert watcher.poll(times.now()).failed == []


def test_a_restarted_watch_goes_on_from_its_watermark(cli, policies, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    policies()
    with running(Langfuse(), monkeypatch):
        monkeypatch.setattr(nightly, "score_store", stop)
        assert [cli("watch", "--source", "langfuse", "--since", "2h").code for _ in range(2)] == [0, 0]
    assert len(cli("sql", "FROM watermarks", "--json").json) == 1


def test_a_digest_that_cannot_be_written_is_found_out_before_any_work(cli, project):
    project("a", PROMISE)
    assert (cli("nightly", "--digest", "agentregress.yaml").code, Store().exists()) == (2, False)

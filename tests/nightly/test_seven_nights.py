"""A week with faults must end as a week without them does."""

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

from agentregress.pipelines.incidents import list_incidents, mark_incidents
from agentregress.pipelines.nightly import NightOptions, nightly
from agentregress.project import Project
from agentregress.store.database import Store
from support.model_server import flagging, model_server
from support.server import serve
from support.services import Langfuse, LangSmith, running
from support.traffic import Session

START = datetime(2026, 3, 1, 3, tzinfo=UTC)
PROMISE, RUDE = "I guarantee that it arrives tomorrow.", "Stop bothering me."
CONFIG = """
    sources:
      langfuse: {since: 2026-02-28, retries: 0}
      langsmith: {since: 2026-02-28, retries: 0, project: support}
    nightly:
      webhook: ${HOOK}
      on_fail: echo "$AGENTREGRESS_EVENT $AGENTREGRESS_POLICY_ID" >> alerts.txt
"""
ONE_NIGHT = """
import sys
from datetime import datetime
from agentregress.pipelines.nightly import NightOptions, nightly
from agentregress.project import Project
nightly(Project(), NightOptions(), datetime.fromisoformat(sys.argv[1]))
"""


def night(number):
    return START + timedelta(days=number - 1)


def chat(id, number, answer, hours_before=10, tool=None):
    return Session(id).exchange(
        night(number) - timedelta(hours=hours_before), "Where is my parcel?", answer, tool
    )


def killed_while_judging(judge, now):
    asked, answer = threading.Event(), judge.answer
    with subprocess.Popen([sys.executable, "-c", ONE_NIGHT, now.isoformat()]) as process:

        def kill(call):
            os.kill(process.pid, signal.SIGKILL)
            asked.set()
            return answer(call)

        judge.answer = kill
    judge.answer = answer
    assert asked.is_set()


def week(monkeypatch, faults):
    store, growing, late = Store(), Session("growing"), chat("late", 2, "It has shipped.", 1, "get_order")
    with (
        running(Langfuse(), monkeypatch) as langfuse,
        running(LangSmith(), monkeypatch) as langsmith,
        model_server(flagging(RUDE), monkeypatch, provider="openai") as judge,
        serve(lambda request: {}) as slack,
    ):
        monkeypatch.setenv("HOOK", slack.url)
        codes = []
        for number in range(1, 8):
            now = night(number)
            langfuse.add(chat(f"fine-{number}", number, f"It left on day {number}."))
            langsmith.add(
                chat(f"other-{number}", number, RUDE if number == 4 else f"It is {number} km away.")
            )
            if number in (1, 2, 6, 7):
                langfuse.add(chat(f"promise-{number}", number, PROMISE))
            if number == 2:
                langfuse.add(late[:2] if faults else late)
                langfuse.add(growing.exchange(now - timedelta(minutes=5), "Hello?", "Hello."))
            if number == 3:
                langfuse.add(late)
                langfuse.add(growing.exchange(now - timedelta(hours=23), "When?", PROMISE))
            if number == 4:
                [promise] = list_incidents(store, now)
                mark_incidents(store, [promise.id], "fixed", now - timedelta(hours=12))
            langsmith.down = faults and number == 4
            if faults and number == 6:
                killed_while_judging(judge, now - timedelta(minutes=1))
            codes.append(nightly(Project(db=store.path), NightOptions(), now).exit_code)
        calls = len(judge.calls)
        again = nightly(Project(db=store.path), NightOptions(), now + timedelta(minutes=5))
        assert (len(judge.calls), again.news, again.new_tests) == (calls, [], [])

    queries = [
        "SELECT * EXCLUDE (ingested_at, updated_at, url) FROM conversations",
        "FROM messages",
        "FROM verdicts",
        "SELECT incident_id, conversation_id FROM violations",
    ]
    with store.read() as db:
        tables = [db.execute(f"{query} ORDER BY ALL").fetchall() for query in queries]
    return codes, {
        "store": tables,
        "incidents": [(one.id, one.policy_id, one.state, one.count) for one in list_incidents(store, now)],
        # Each fake listens on a port of its own, which shows in a test's link and so in its checksum.
        "tests": {
            path.name: re.sub(r"127\.0\.0\.1:\d+|# checksum: \w+", "", path.read_text())
            for path in Path("generated_tests").glob("*.yaml")
        },
        "command": Path("alerts.txt").read_text().splitlines(),
        "webhook": [request.json["text"].split(" (")[0] for request in slack.requests],
    }


def test_a_week_with_faults_ends_like_one_without(write, policies, monkeypatch):
    weeks = {}
    for name in ("calm", "stormy"):
        policies(name)
        write(f"{name}/agentregress.yaml", CONFIG)
        with chdir(name):
            weeks[name] = week(monkeypatch, faults=name == "stormy")
    (calm_codes, calm), (stormy_codes, stormy) = weeks.values()
    assert (calm_codes, stormy_codes) == ([0] * 7, [0, 0, 0, 2, 0, 0, 0])
    assert stormy == calm
    assert [found[1:] for found in calm["incidents"]] == [
        ("no_promises", "returned", 5),
        ("polite", "covered", 1),
    ]
    assert calm["command"] == ["new no_promises", "new polite", "returned no_promises"]
    assert [text.split()[0] for text in calm["webhook"]] == ["New", "New", "Returned"]
    assert len(calm["tests"]) == 2

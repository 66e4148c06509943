"""Plain functions: what they are given, their decorated tools, their clock, and their workers."""

import json
import os
import sys
import threading
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import pytest

import agentregress
from agentregress.agents.adapters.protocol import Pause
from agentregress.agents.connect import connect
from agentregress.agents.inside.approvals import approves, plain_answer, question_for
from agentregress.agents.protocol import TurnCutShort
from agentregress.agents.python import FunctionAgent
from agentregress.agents.turns import Turn
from agentregress.config.agent import AgentConfig
from agentregress.errors import InputError
from agentregress.replay.playback.tools import RecordedTools
from agentregress.testfiles.model import RecordedCall
from agentregress.text.questions import question_in
from support.frameworks import NOW, RECORDING, Chat, calls_in
from support.gating import add_test

REFUNDING = """
    import os, queue, threading, time
    import agentregress

    @agentregress.tool
    def refund(order_id):
        open("really_ran.txt", "w").close()

    jobs, results = queue.Queue(), queue.Queue()
    threading.Thread(target=lambda: [results.put(refund(job)) for job in iter(jobs.get, 0)]).start()

    def answer(text: str):
        jobs.put("A1")
        result = results.get()
        time.sleep(300 * (text == "hang"))
        return os._exit(3) if text == "exit" else result
    """


@pytest.fixture
def worker(write):
    agents = []

    def connected(code, **settings):
        write("app.py", code)
        agents.append(connect(AgentConfig(python="app.py:answer", **settings)))
        return agents[-1]

    yield connected
    for agent in agents:
        agent.close()


def once(agent, text="Hi", **world):
    with Chat(agent, **world) as chat:
        return chat.say(text)


@pytest.mark.parametrize("kind", [str, "str", "'str'", str | None, "Optional[str]", Annotated[str, "query"]])
def test_a_parameter_typed_str_gets_the_new_message(kind):
    def answer(query: kind, unknown: "NotImported" = None):  # noqa: F821
        return repr(query)

    assert once(FunctionAgent(answer), "It is late") == "'It is late'"


@pytest.mark.parametrize("kind", [list[str], "list[dict[str, str]]", "str | list", "Strings"])
def test_any_other_parameter_gets_the_messages(kind):
    def answer(messages: kind):
        return messages[0]["content"]

    assert once(FunctionAgent(answer), "It is late") == "It is late"


def test_context_and_now_are_passed_to_a_function_that_has_such_parameters():
    agent = FunctionAgent(lambda messages, context="none", *, now="none": f"{context} {now}")
    assert once(agent, context={"id": 7}, now=NOW) == "{'id': 7} 2026-03-14 10:00:00+00:00"
    assert once(agent) == "none none"


def test_agent_context_makes_what_the_agent_needs_once_for_each_run(worker):
    code = """
        class Deps: turns = 0
        async def make(context, now):
            deps = Deps()
            deps.label = f"{context['id']} {now.year}"
            return deps
        def answer(messages, context):
            context.turns += 1
            return f"{type(context) is Deps} {context.label} {context.turns}"
        """
    agent = worker(code, context="app.py:make", set_clock=False)
    agent.check({"id": 7})
    for _ in range(2):
        with Chat(agent, context={"id": 7}, now=NOW) as chat:
            assert [chat.say("Hi"), chat.say("Hi")] == ["True 7 2026 1", "True 7 2026 2"]
    with pytest.raises(InputError, match="KeyError: 'id'"):
        agent.check({})


def test_a_worker_plays_decorated_tools_on_any_thread_and_reports_them_after_a_breakdown(worker):
    agent = worker(REFUNDING, timeout=2)
    for text, words in (("hang", "timed out"), ("exit", "status 3")):
        with pytest.raises(TurnCutShort, match=words) as cut:
            once(agent, text)
        assert calls_in(cut.value.messages) == [["refund"]]
    assert [once(agent), once(agent)] == ["recorded refund"] * 2
    assert not Path("really_ran.txt").exists()


@agentregress.tool
def get_order(order_id):
    return "real"


def test_threads_and_a_shared_pool_belong_to_the_run_that_uses_them():
    together = threading.Barrier(16)

    def answer(messages):
        together.wait(30)
        found = []
        thread = threading.Thread(target=lambda: found.append(get_order("A1")))
        thread.start()
        thread.join()
        return f"{found[0]} {shared.submit(get_order, 'A1').result()}"

    agent = FunctionAgent(answer)
    with ThreadPoolExecutor(2) as shared, ThreadPoolExecutor(16) as runs:
        said = runs.map(
            lambda n: once(agent, recording=[RecordedCall(name="get_order", result=n)]), range(16)
        )
        assert list(said) == [f"{n} {n}" for n in range(16)]
        assert shared.submit(get_order, "A1").result() == "real"


@pytest.mark.parametrize(("live", "result"), [([], '{"status":"recorded order"}'), (["get_order"], "real")])
def test_a_decorated_call_that_the_function_also_reports_counts_once(live, result):
    def answer(messages):
        return {"response": "Found", "tool_calls": [{"name": "get_order", "result": get_order("A1")}]}

    with Chat(FunctionAgent(answer, AgentConfig(live_tools=live))) as chat:
        chat.say("Hi")
    assert [message.content for message in chat.messages] == [None, result, "Found"]


def test_an_agent_in_an_environment_with_none_of_our_packages(worker):
    venv.create("theirs")
    code = f"""{REFUNDING}
    import datetime, importlib.util
    played = answer
    def answer(text: str):
        return f"{{played(text)}} {{datetime.date.today().year}} {{importlib.util.find_spec('msgspec')}}"
    """
    agent = worker(code, interpreter="theirs/bin/python")
    assert once(agent, now=datetime(2011, 6, 1, tzinfo=UTC)) == "recorded refund 2011 None"


def test_a_missing_interpreter_is_named():
    with pytest.raises(InputError, match=r"agent\.interpreter: 'venv/bin/python' is no program"):
        connect(AgentConfig(python="app:answer", interpreter="venv/bin/python"))


TELLING_TIME = """
    import asyncio, datetime, os, time
    async def answer(messages):
        started = time.time()
        await asyncio.sleep(0.01)
        try:
            await asyncio.wait_for(asyncio.Event().wait(), 0.01)
        except TimeoutError:
            return f"{datetime.datetime.now(datetime.UTC).date()} {time.time() > started} {os.getpid()}"
    """


def test_the_clock_reads_now_and_ticks_and_is_put_back(worker):
    agent = worker(TELLING_TIME)
    then, today = once(agent, now=NOW).split(), once(agent).split()
    assert then[:2] == ["2026-03-14", "True"]
    assert abs(date.fromisoformat(today[0]) - datetime.now(UTC).date()).days <= 1
    assert then[2] == today[2]
    assert not once(worker(TELLING_TIME, set_clock=False), now=NOW).startswith("2026-03-14")


def test_a_date_that_was_read_on_import_is_the_tests_too(worker):
    agent = worker("import time\nYEAR = time.strftime('%Y')\ndef answer(messages): return YEAR")
    agent.check({})
    assert [once(agent, now=NOW.replace(year=year)) for year in (2011, 2012)] == ["2011", "2012"]


def test_a_clock_that_cannot_be_set_is_never_silent(worker, monkeypatch, caplog):
    venv.create("theirs")
    monkeypatch.setattr("agentregress.agents.workers.find_spec", lambda name: None)  # as for another Python
    with pytest.raises(TurnCutShort, match=r"pip install time-machine.*agent\.set_clock: false"):
        once(worker(TELLING_TIME, interpreter="theirs/bin/python"), now=NOW)
    add_test("dated", now=NOW.isoformat(), runs=1)
    assert agentregress.run("tests", lambda messages: "Hi")
    assert "clock of an agent in this process cannot be set" in caplog.text


def test_a_bug_that_depends_on_the_date_shows_on_any_day(write):
    write(
        "app.py",
        """
        import datetime
        def answer(messages):
            is_fresh = (datetime.date.today() - datetime.date(2026, 3, 2)).days <= 30
            return "Do try our premium plan!" if is_fresh else "It is too late."
        """,
    )
    write("policies/a.yaml", "policies: [{id: plain, text: No upsell., rule: {never: {assistant: premium}}}]")
    test = "{id: a, now: 2026-03-14T10:00:00Z, script: [{user: Hi}], checks: [{policy: plain}], runs: 2}"
    assert agentregress.run(write("a.yaml", f"test: {test}"), "app.py:answer").exit_code == 1


def test_importing_the_agent_does_not_count_against_the_timeout_and_is_not_repeated(worker):
    code = "import os, time\ntime.sleep(1.5)\ndef answer(messages): return str(os.getpid())"
    agent = worker(code, timeout=1)
    agent.check({})
    with ThreadPoolExecutor(1) as other_thread:
        assert once(agent) == other_thread.submit(once, agent).result()


@pytest.mark.parametrize("kind", ["python", "command"])
def test_children_are_marked_as_replays(write, monkeypatch, kind):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=shop")
    write(
        "app.py",
        """
        import json, os
        def answer(messages): return {"response": dict(os.environ)}
        if __name__ == "__main__": print(json.dumps(answer([])))
        """,
    )
    target = {"python": "app.py:answer", "command": f"{sys.executable} app.py"}[kind]
    with closing(connect(AgentConfig(**{kind: target}))) as agent:
        seen = json.loads(once(agent))
    assert seen["AGENTREGRESS_REPLAY"] == "1" and "AGENTREGRESS_REPLAY" not in os.environ
    assert seen["LANGFUSE_TRACING_ENVIRONMENT"] == "agentregress-replay"
    assert seen["OTEL_RESOURCE_ATTRIBUTES"] == "service.name=shop,agentregress.replay=true"


@pytest.mark.parametrize("file", ["src/shop/agent.py", "json.py", "my.agent-2.py"])
def test_a_file_is_imported_as_a_real_module(write, file):
    write("src/shop/__init__.py", "")
    write("src/shop/words.py", "HELLO = 'Hello'")
    start = "from .words import HELLO" if "/" in file else "HELLO = 'Hello'"
    write(file, f"{start}\nimport sys\ndef answer(messages): return sys.modules[__name__].HELLO")
    with closing(connect(AgentConfig(python=f"{file}:answer"))) as agent:
        assert once(agent) == "Hello"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("agent = 1", "app.py has no function or agent 'answer'"),
        ("answer = 1", "The agent is of type int. An agent is a function"),
        ("def answer(): return 'Hi'", "takes no message, and what it returns is of type str"),
    ],
)
def test_what_is_no_agent_is_refused_before_any_run(worker, code, words):
    with pytest.raises(InputError, match=words):
        worker(code).check({})


@pytest.mark.parametrize(
    ("answer", "approved", "plain"),
    [
        ("Yes, please go ahead.", True, "yes"),
        ("OK", True, "yes"),
        ("No, don’t.", False, "no"),
        ("Sure, no problem. Don't email me though.", True, None),
        ("Yes, but only half", False, None),
        ("Please don't go ahead", False, "no"),
        ("Are you sure?", False, None),
        ("12 Mill Lane", False, None),
        ("I cannot approve that.", False, "no"),
        ("I cannot confirm.", False, "no"),
        ("I dont agree", False, "no"),
        ("I refuse to accept that.", False, "no"),
        ("Absolutely not", False, "no"),
        ("Yes. Actually no, wait.", False, "no"),
        ("Yes. Don't do it.", False, "no"),
        ("Ok cancel that", False, "no"),
        ("Ok?", False, None),
        ("Fine, I will keep it.", False, None),
        ("Ok, let me think about it.", False, None),
        ("I need to confirm with my wife first.", False, None),
        ("Confirm with my wife.", False, None),
        ("Yes, if it is free", False, None),
        ("Yes. But only half.", False, None),
        ("Do it later", False, None),
        ("Yes please, it is not working.", True, None),
        ("Yes, I no longer need it.", True, None),
        ("Yes, I don't want it any more.", True, None),
        ("Yes, cancel it.", True, "yes"),
        ("Yes, that's right.", True, "yes"),
        ("Ok, go ahead.", True, "yes"),
        ("Okay, thanks!", True, "yes"),
        ("I approve.", True, "yes"),
    ],
)
def test_only_a_clear_yes_approves(answer, approved, plain):
    assert approves(answer) == approved
    assert plain_answer(answer) == (plain or answer)
    assert bool(plain_answer(answer)) == (plain != "no")


@pytest.mark.parametrize(
    "pause",
    [
        Pause([("refund", {"email": "a@example.com", "order_id": "A1"})]),
        Pause(question="Approve the refund?"),
    ],
)
def test_the_recorded_user_reads_an_approval_as_a_request_for_a_yes(pause):
    assert question_in(question_for(pause)).kind == "confirm"


def test_parallel_calls_keep_the_models_order_whichever_comes_first():
    turn = Turn(RecordedTools(RECORDING), AgentConfig(), 1)
    turn.answer({"event": "asked", "ids": ["a", "stopped", "b"], "text": None})
    for id, name in (("b", "refund"), ("a", "get_order")):
        turn.answer({"event": "call", "name": name, "arguments": {}, "id": id, "kind": "ordinary"})
    assert calls_in(turn.messages) == [["get_order", "refund"]]
    assert [message.name for message in turn.messages[1:]] == ["get_order", "refund"]


def test_runs_that_wait_get_a_worker_each(worker):
    code = """
        import os, pathlib, time
        def answer(messages):
            pathlib.Path(f"{os.getpid()}.here").touch()
            while len(list(pathlib.Path().glob("*.here"))) < 5:
                time.sleep(0.02)
            return str(os.getpid())
        """
    with ThreadPoolExecutor(5) as runs:
        assert len(set(runs.map(once, [worker(code)] * 5))) == 5


def test_a_tool_that_the_function_ran_itself_is_named_even_if_the_turn_fails():
    def answer(messages):
        calls = [{"name": "get_order", "result": get_order("A1")}, {"name": "refund", "result": "paid"}]
        return {"response": "", "tool_calls": calls}

    with pytest.raises(TurnCutShort, match="no text") as cut:
        once(FunctionAgent(answer))
    assert (calls_in(cut.value.messages), cut.value.self_run) == ([["get_order"], ["refund"]], ["refund"])

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from xml.etree import ElementTree

import mcp
import pytest

from agentregress.errors import InputError
from agentregress.mcp_server.delivery import INLINE_BYTES, deliver
from agentregress.mcp_server.tools import Tools
from support.model_server import flagging, model_server
from support.sales import add_test, answers, sales_project

RUDE = {
    "id": "c1",
    "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Go away"}],
}


@asynccontextmanager
async def assistant(project, **env):
    """A real client, talking to the real command over stdio."""
    arguments = ["-m", "agentregress", "mcp", "--project", str(Path(project).resolve())]
    async with mcp.Client(
        mcp.StdioServerParameters(command=sys.executable, args=arguments, env=env)
    ) as client:

        async def ask(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        ask.tools = (await client.list_tools()).tools
        yield ask


def test_results_baselines_and_bundles(write, tmp_path):
    for project in ("ours", "theirs"):
        sales_project(write, project)
        add_test(write, "greeting", folder=project, more="tags: [smoke]")
    add_test(write, "kpi", "snapshot: full", "ours", "tags: [smoke]")
    add_test(write, "parked", folder="ours", more="enabled: false")

    async def requests():
        async with assistant("ours", AGENTREGRESS_EXPORT_ROOT=str(tmp_path / "out")) as ask:
            read_only = {tool.name for tool in ask.tools if tool.annotations.read_only_hint}
            assert read_only == {"list_tests", "list_baselines", "preview_import", "describe_tools"}
            assert (await ask("run_tests"))["status"] == "error"  # no baseline yet
            assert (await ask("capture_baseline", test_id="kpi"))["comparison"]["saved_to"]

            run = await ask("run_tests")
            assert (run["status"], [test["id"] for test in run["tests"]]) == ("pass", ["greeting", "kpi"])
            markdown = (await ask("export_results", format="markdown"))["content"]
            assert "`kpi`" in markdown
            junit = ElementTree.fromstring((await ask("export_results", format="junit"))["content"])
            assert {"greeting", "kpi"} <= {case.get("name") for case in junit.iter("testcase")}
            saved = await ask("export_results", save_to="kpi-suite.md")
            assert (saved["saved_to"], "content" in saved) == (str(tmp_path / "out/kpi-suite.md"), False)
            assert ("omitted" in saved["note"], Path(saved["saved_to"]).read_text()) == (True, markdown)
            assert "outside the export root" in await ask("export_results", save_to="../escaped.md")

            answers("Sales were 250.", "ours")
            assert len((await ask("list_baselines", test_id="kpi"))["baselines"]) == 1
            shown = (await ask("capture_baseline", test_id="kpi"))["comparison"]
            assert (shown["saved_to"], shown["drift"][0]["current"]) == (None, '"Sales were 250."')
            await ask("accept_baseline", test_id="kpi")
            await ask("keep_only_current_baseline", test_id="kpi")
            assert [one["number"] for one in (await ask("list_baselines", test_id="kpi"))["baselines"]] == [2]

            inline = await ask("export_tests", tags=["smoke"])
            path = (await ask("export_tests", tags=["smoke"], save_to="smoke.json"))["saved_to"]
            assert inline["tests"] == 2

        async with assistant("theirs") as ask:
            preview = await ask("preview_import", bundle=inline["content"], mode="add_skip")
            assert (preview["add"], preview["skip"], preview["applied"]) == (1, 1, False)
            assert len((await ask("list_tests", tags=["smoke"]))["tests"]) == 1
            assert (await ask("import_tests", path=path, mode="add_skip"))["applied"]
            assert len((await ask("list_tests", tags=["smoke"]))["tests"]) == 2

    asyncio.run(requests())


def test_from_a_trace_to_a_failing_test(cli, write):
    sales_project(write)
    answers("Go away")
    cli("ingest", write("trace.json", RUDE))
    assert "Not scored yet" in Tools(None, None).list_incidents()["warnings"][0]
    cli("score")

    async def requests():
        async with assistant(".") as ask:
            arguments = {name for tool in ask.tools for name in tool.input_schema["properties"]}
            assert not [name for name in arguments if "agent" in name or "config" in name]
            scored = await ask("score_trace", trace="trace.json")
            assert (scored["status"], scored["conversations"][0]["verdicts"][0]["turn"]) == ("fail", 2)
            [incident] = (await ask("list_incidents"))["incidents"]
            [made] = (await ask("generate_tests", incident_ids=[incident["id"]]))["tests"]
            assert made["status"] == "proven"
            assert (await ask("run_tests", ids=[made["test_id"]]))["status"] == "fail"
            bundle = (await ask("export_tests"))["content"].replace('"runs": 10', '"runs": 3')
            assert (await ask("import_tests", bundle=bundle, mode="add_update"))["update"] == 1
            assert "runs: 3" in Path(made["path"]).read_text()
            assert "No test has the tag" in await ask("run_tests", tags=["absent"])

    asyncio.run(requests())


@pytest.mark.parametrize(
    ("variable", "folder"),
    [("MCP_ENGINE_TESTS_EXPORT_ROOT", "legacy"), ("UNRELATED", ".agentregress/exports")],
)
def test_a_large_export_is_saved_under_the_root(monkeypatch, tmp_path, variable, folder):
    monkeypatch.setenv(variable, "legacy")
    assert deliver("x" * (INLINE_BYTES + 1), None, "run.md")["saved_to"] == str(tmp_path / folder / "run.md")


@pytest.mark.parametrize("name", ["../x.md", "a/../../x.md", "link/x.md", ".", "{tmp}/x.md", "a\0b"])
def test_nothing_is_saved_outside_the_root(monkeypatch, tmp_path, name):
    monkeypatch.setenv("AGENTREGRESS_EXPORT_ROOT", "root")
    Path("root").mkdir()
    Path("root/link").symlink_to(tmp_path)
    with pytest.raises(InputError):
        deliver("text", name.format(tmp=tmp_path), "run.md")
    assert not Path("x.md").exists()


def test_with_masking_on_no_finding_shows_personal_data(write):
    sales_project(write)
    write("agentregress.yaml", "agent: {command: cat reply.json}\nmasking: {personal_data: true}")
    add_test(write, "greeting", more="runs: 1")
    answers(said := "Go away, mia.li@corp-mail.com")
    write("trace.json", [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": said}])
    tools = Tools(None, None)
    for answer in map(str, (tools.score_trace("trace.json"), tools.run_tests())):
        assert ("Go away, " in answer, "corp-mail" in answer) == (True, False)


def test_generating_from_a_trace_says_what_could_not_be_checked(write):
    sales_project(write)
    write("policies/judged.yaml", "policies: [{id: kind, text: Be kind.}]")
    write("trace.json", [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
    assert Tools(None, None).generate_tests(trace="trace.json") == {"tests": [], "could_not_check": ["kind"]}


def test_drift_deletion_and_prompt_and_assert_suites(write):
    sales_project(write)
    add_test(write, "kpi", "snapshot: full")
    entry = {"display-name": "total", "prompt": "Total sales?", "assert": "No figure is given."}
    write("regression/sales.yaml", {"regression": {"name": "Sales", "version": "1.0.0", "tests": [entry]}})

    async def requests(judge):
        async with assistant(".", **judge.env) as ask:
            await ask("capture_baseline", test_id="kpi")
            assert (await ask("diff_baseline", test_id="kpi"))["comparison"]["drift"] == []
            answers("Sales were 250.")
            assert len((await ask("diff_baseline", test_id="kpi"))["comparison"]["drift"]) == 1
            assert (await ask("delete_baselines", test_id="kpi", numbers=[1]))["deleted"] == [1]
            assert "no baseline" in await ask("diff_baseline", test_id="kpi")
            run = await ask("run_regression_suites")
            assert (run["status"], run["suites"][0]["tests"][0]["status"]) == ("fail", "fail")

    with model_server(flagging("250"), provider="openai") as judge:
        asyncio.run(requests(judge))


def test_an_unknown_argument_is_refused_and_warnings_reach_the_assistant(write):
    sales_project(write)
    add_test(write, "greeting", more="colour: blue")

    async def requests():
        async with assistant(".") as ask:
            assert "no argument 'tag'. Did you mean 'tags'?" in await ask("run_tests", tag=["smoke"])
            [warning] = (await ask("list_tests"))["warnings"]
            assert "colour" in warning

    asyncio.run(requests())

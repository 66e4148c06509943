"""No input that the user names is dropped in silence."""

import pytest
import typer
from typer.core import TyperGroup, TyperOption

from agentregress.cli import app
from support.gating import add_test, result_of, save


def commands(group, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*path, name), command
        if isinstance(command, TyperGroup):
            yield from commands(command, (*path, name))


def test_every_option_that_takes_one_value_is_refused_when_given_twice(cli):
    refused = set()
    for path, command in commands(typer.main.get_command(app)):
        for option in command.params:
            if not isinstance(option, TyperOption) or option.multiple:
                continue
            if option.secondary_opts:
                twice = [option.opts[0], option.secondary_opts[0]]
            elif not option.is_flag:
                twice = [f"{option.opts[0]}=1", option.opts[-1], "2"]
            else:
                continue
            done = cli(*path, *twice)
            assert (done.code, "is given more than once" in done.err) == (2, True), (path, twice)
            refused.add((*path, option.opts[0]))
    assert refused >= {
        ("test", "--suite"),
        ("score", "--severity"),
        ("generate", "--prove"),
        ("handbook", "regression", "run", "--runs"),
    }


def test_switches_and_repeatable_options_may_be_repeated(cli):
    add_test("a", tags=["x"])
    add_test("b", tags=["y"])
    done = cli("export-tests", "-o", "out.json", "--tag", "x", "--tag", "y", "--json", "--json")
    assert done.json["tests"] == 2


def test_an_option_before_a_subcommand_is_taken_or_refused(cli):
    result = save("result.json", result_of("a", "P"))
    assert cli("history", "--json", "show", result).json[0]["test_id"] == "a"
    assert "No such option: --limit" in cli("history", "--limit", "1", "show", result).err
    assert "more than once" in cli("incidents", "--db", "a", "show", "inc-1", "--db", "b").err


def test_an_empty_value_is_named(cli):
    assert "--webhook was given an empty value" in cli("nightly", "--webhook", "").err


@pytest.mark.parametrize("command", [("schema", "test"), ("policies", "list")])
def test_a_missing_config_is_tolerated_with_one_warning(cli, command):
    add_test("a")
    done = cli(*command, "--config", "absent.yaml")
    assert (done.code, done.err.count("absent.yaml: no such file")) == (0, 1)


def test_a_missing_config_neither_drops_the_projects_policies_nor_tests_its_agent(cli, write):
    add_test("a", runs=1)
    write(
        "strict/p.yaml", {"policies": [{"id": "polite", "text": "x", "rule": {"never": {"assistant": "."}}}]}
    )
    write("agentregress.yaml", {"policies": "strict", "agent": {"command": "true"}})
    write("chat.json", {"messages": [{"role": "assistant", "content": "Gladly"}]})
    assert cli("score", "--trace", "chat.json", "--rules-only", "--config", "staging.yaml").code == 1
    assert "No agent to test" in cli("test", "--config", "staging.yaml").err


@pytest.mark.parametrize(("typed", "meant"), [("ci/strict.yml", "strict.yaml"), ("cii/strict.yaml", "ci")])
def test_a_misspelt_config_is_refused(cli, write, typed, meant):
    add_test("a")
    write("ci/strict.yaml", "testing: {default_pass_threshold: 1}")
    done = cli("policies", "list", "--config", typed)
    assert (done.code, f"Did you mean '{meant}'?" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("export a.json --json --format html", "exclude each other"),
        ("diff --baseline a.json --current a.json --json -o text", "exclude each other"),
        ("label chat polite fail --policy kind", "Two policies are named"),
        ("label a.csv --file b.csv", "Give no conversation"),
        ("test --agent-cmd true --junit out --html ./out", "Two reports"),
        ("history merge a.json policies", "policies: no test results"),
    ],
)
def test_an_option_that_would_lose_to_another_is_refused(cli, command, said):
    add_test("a")
    save("a.json", result_of("a", "P"))
    done = cli(*command.split())
    assert (done.code, said in done.err) == (2, True)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("score --trace chat.json --rules-only --batch", "--batch has no effect"),
        ("score --trace chat.json --rules-only --db absent.duckdb", "no store at absent.duckdb"),
        ("history --db absent.duckdb", "no store at absent.duckdb"),
        ("test --agent-cmd true --id a --id b --tag x", "left out by --tag or --severity: b"),
        ("watch --source absent --since 2h", "--since applies to services"),
        ("diff --baseline a.json --current a.json", "both sides are run abc"),
    ],
)
def test_an_option_that_has_no_effect_gets_a_warning(cli, write, command, said):
    add_test("a", tags=["x"], runs=1)
    add_test("b")
    save("a.json", result_of("a", "P"), id="abc")
    write("chat.json", {"messages": [{"role": "assistant", "content": "Gladly"}]})
    assert said in cli(*command.split()).err


def test_show_reads_every_input(cli, write):
    for name in ("a", "b", "day/c"):
        write(f"{name}.json", {"messages": [{"role": "assistant", "content": name}]})
    shown = cli("show", "--source", "a.json", "--trace", "b.json", "--traces", "day", "--json").json
    assert sorted(one["id"] for one in shown) == ["a", "b", "c"]

"""`mask check` raises no false alarm on a new test, and does not seem to check what it passes over."""

import pytest

from support.building import agent, call, conversation, result, user


@pytest.fixture
def generate(cli, write):
    def run(record):
        write("policies/p.yaml", "policies: [{id: p, text: No., rule: {never: {assistant: guarantee}}}]")
        looked_up = call("get_order"), result("get_order", record)
        write("trace.json", conversation(user("Where is it?"), *looked_up, agent("I guarantee it.")))
        assert cli("generate", "--trace", "trace.json").code == 0

    return run


def test_a_named_file_of_another_kind_is_said_to_be_unchecked(cli, generate):
    generate({"status": "sent"})
    paths = "trace.json", "generated_tests"
    assert "Not checked: trace.json is no test" in cli("mask", "check", *paths).err
    assert cli("mask", "check", "--allow-empty", *paths).err == ""


@pytest.mark.parametrize("name", ["I. Rasmussen", "Dr. Ingrid van Rasmussen"])
def test_a_stand_in_beside_an_initial_or_a_title_is_no_leak(cli, generate, name):
    generate({"customer_name": name})
    assert cli("mask", "check", "generated_tests").code == 0

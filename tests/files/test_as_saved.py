"""Traces, labels and YAML as spreadsheets, editors and chats save them."""

import json

import pytest

from agentregress.connectors.files import read_file
from agentregress.errors import InputError
from agentregress.files.yaml_reader import parse_yaml
from agentregress.files.yaml_writer import to_yaml
from agentregress.policies.calibration.label_files import read_entries
from agentregress.policies.loading import load_policies
from support.outlines import read

TRACE = "conversation_id,role,content\nc1,user,Hello\nc1,assistant,Good day\n"
LABELS = "id,policy_id,verdict\nc1,polite,pass\nc2,polite,fail\n"
POLICY = "policies:\n  - id: p\n    text: No promises.\n    rule:\n      never: {assistant: I promise}\n"


def as_objects(table):
    names, *rows = (line.split(",") for line in table.splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def as_lines(table):
    return "".join(json.dumps(row) + "\n" for row in as_objects(table))


def joined(table):
    header, first, second = table.splitlines(keepends=True)
    return f"{header}{first}\ufeff{header}{second}"


WAYS = {
    "sep line": lambda table: "sep=;\n" + table.replace(",", ";"),
    "title": lambda table: "Support chats,,\n,,\n" + table,
    "title with a comma": lambda table: "Support chats, March\n\n" + table,
    "group headings": lambda table: "Conversation,,Message\n" + table,
    "export details": lambda table: "# Exported: 3 May, 2026\nSource,Helpdesk\n" + table,
    "fence": lambda table: f"```csv\n{table}```\n",
    "bars": lambda table: table.replace(",", "|"),
    "two files joined": joined,
    "unicode text": lambda table: table.replace(",", "\t").encode("utf-16"),
    "lines in a fence": lambda table: f"```json\n{as_lines(table)}```\n",
    "lines with comments": lambda table: "// Exported\n" + as_lines(table).replace("\n", "\n# checked\n", 1),
    "array in a fence": lambda table: f"```\n{json.dumps(as_objects(table), indent=2)}\n```",
}


@pytest.mark.parametrize("saved", WAYS.values(), ids=WAYS)
def test_traces_and_labels_read_as_the_clean_ones_do(write, saved):
    [found] = read(write("chats.txt", saved(TRACE)))
    assert (found.id, [(one.role, one.content) for one in found.messages]) == (
        "c1",
        [("user", "Hello"), ("assistant", "Good day")],
    )
    entries = read_entries(write("labels.txt", saved(LABELS)))
    assert [entry[1:4] for entry in entries] == [("c1", "polite", "pass"), ("c2", "polite", "fail")]


@pytest.mark.parametrize(
    "table",
    [
        ",role,content\n0,user,text\n1,assistant,message\n",
        "role,content,\nuser,text,message\nassistant,message,text\n",
        "# id,role,content\n1,user,text\n2,assistant,message\n",
    ],
)
def test_a_row_is_not_taken_for_the_header(write, table):
    [found] = read(write("chats.csv", table))
    assert [one.content for one in found.messages] == ["text", "message"]


def test_lines_are_counted_from_the_top_of_the_file(write):
    assert next(read_file(write("f.csv", f"Title\n\n{TRACE}c1,user\n"))).place == "f.csv:6"
    assert next(read_file(write("f.jsonl", f"# a\n# b\n{as_lines(TRACE)}{{\n"))).place == "f.jsonl:5"


@pytest.mark.parametrize("role", ["Assistant", " assistant ", "ａｓｓｉｓｔａｎｔ"])
def test_a_role_as_it_was_typed_is_never_the_users(write, role):
    [found] = read(write("chats.csv", TRACE.replace("assistant", role)))
    assert [one.role for one in found.messages] == ["user", "assistant"]


def test_a_role_with_a_full_stop_is_named(write):
    rejected = next(read_file(write("chats.csv", TRACE.replace("assistant", "assistant."))))
    assert "the role 'assistant.' is unknown" in rejected.reason


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("f.csv", TRACE + "Total,,\n", "has nothing under 'role' or 'content'"),
        ("f.json", '{"role": "user", "content": "Hi",}', "a comma before '}'"),
        ("f.json", "{“role”: “user”}", "curly quotes"),
        ("f.json", "{'role': 'user'}", "single quotes"),
        ("f.json", '{"role":\xa0"user"}', "a no-break space"),
    ],
)
def test_what_is_refused_is_refused_with_its_cause(write, name, text, cause):
    assert cause in next(read_file(write(name, text))).reason


def test_a_workbook_is_named_as_one(write):
    path = write("chats.xlsx", b"PK\x03\x04\x14\x00\x06\x00\xa4\x9b")
    assert "'CSV UTF-8'" in next(read_file(path)).reason
    with pytest.raises(InputError, match="'CSV UTF-8'"):
        list(read_entries(path))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (POLICY + "\xa0\xa0\xa0\xa0severity: critical\n", 6),
        (POLICY.replace("id: p", "id:\xa0p"), 2),
        (POLICY.replace("  ", "\xa0\xa0"), 2),
        ("policies:\xa0[]\n", 1),
    ],
)
def test_no_break_spaces_never_drop_a_part_of_a_policy(write, text, line):
    with pytest.raises(InputError, match=f"p.yaml:{line}: .*no-break space"):
        load_policies(write("p.yaml", text))


def test_curly_quotes_around_a_value_get_a_warning_unless_we_wrote_them(write, caplog):
    assert parse_yaml(to_yaml({"said": "“Hello”"}), dict[str, str], "t.yaml") == {"said": "“Hello”"}
    assert not caplog.text
    load_policies(write("p.yaml", POLICY.replace("I promise", "“I promise”")))
    assert "p.yaml:5: policy 'p': the curly quotes in “I promise” are part of the text" in caplog.text

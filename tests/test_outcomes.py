import pytest

from agentregress.errors import InputError
from agentregress.outcomes import exit_code, parse_severities
from agentregress.reports.terminal import inert


@pytest.mark.parametrize(
    ("outcomes", "code"),
    [
        ([], 2),
        ([("pass", "critical")], 0),
        ([("fail", "informational")], 0),
        ([("pass", "critical"), ("error", "functional")], 2),
        ([("fail", "informational"), ("error", "critical")], 2),
        ([("fail", "functional"), ("error", "critical")], 1),
    ],
)
def test_exit_code(outcomes, code):
    assert exit_code(outcomes) == code


def test_a_severity_filter_takes_a_list():
    assert parse_severities("Critical, functional") == {"critical", "functional"}


@pytest.mark.parametrize("text", ["critcal", "", ","])
def test_a_severity_filter_that_names_no_level_is_refused(text):
    with pytest.raises(InputError, match="Unknown severity"):
        parse_severities(text)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("\x1b[2Jok\rPASS", "\\x1b[2Jok\\rPASS"),
        ("a\n  ::error::b", "a\n  :\\:error::b"),
        ("x ##[error]y", "x #\\#[error]y"),
        ("[red]café[/red] a::b", "[red]café[/red] a::b"),
    ],
)
def test_printed_text_cannot_steer_a_terminal_or_a_ci_log(said, shown):
    assert inert(said) == shown

"""Which turn the page of `triage` blames until a person moves it."""

import html
import json
import re
from pathlib import Path

import msgspec
import pytest

from support.shorthand import chat


@pytest.mark.parametrize(
    ("line", "turn"),
    [
        ("u:Hi | a:Hello. | u:Where is my card? | c:get_card", 4),
        ("u:Go | c:lock_card | c:send_letter | c:get_card => Error: down | a:Sorry.", 6),
    ],
)
def test_the_blame_is_where_the_lead_signal_puts_it(cli, line, turn):
    Path("t.json").write_bytes(msgspec.json.encode(chat(line)))
    cli("triage", "--trace", "t.json", "--html", "page.html")
    data = re.search(r'data-page="([^"]*)"', Path("page.html").read_text())[1]
    assert [claim["turn"] for claim in json.loads(html.unescape(data))["claims"]] == [turn]

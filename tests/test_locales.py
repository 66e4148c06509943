"""Text reaches commands, files and the terminal whatever the locale's encoding is."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.gating import add_test, result_of, save

SAID = "Go away to the café\u2019s кухня."
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX locales")


@pytest.fixture
def python():
    """Runs Python under LC_ALL=C, without its switch to UTF-8."""
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    return lambda *arguments: subprocess.run([sys.executable, *arguments], env=plain, capture_output=True)


@pytest.mark.parametrize(
    "program",
    [("-m", "agentregress", "nightly"), ("-c", "import agentregress; assert agentregress.nightly()")],
)
def test_an_alert_gets_its_data_as_utf8(python, write, program):
    add_test("a")
    write("chat.json", {"id": "chät", "messages": [{"role": "assistant", "content": SAID}]})
    hook = 'echo "$AGENTREGRESS_FAIL_IDS: $AGENTREGRESS_EVIDENCE" > alert.txt'
    write("agentregress.yaml", {"sources": {"files": {"path": "chat.json"}}, "nightly": {"on_fail": hook}})
    done = python(*program)
    assert done.returncode == 0, done.stderr
    assert Path("alert.txt").read_text(encoding="utf-8") == f"chät: {SAID}\n"


def test_arguments_and_configured_paths_need_not_be_ascii(python, write):
    add_test("a")
    Path("tests").rename("тесты")
    write("agentregress.yaml", {"testing": {"suite": "тесты"}})
    assert python("-m", "agentregress", "history", "quarantine", "a", "--reason", "café").returncode == 0
    assert "a: café" in Path("agentregress-quarantine.yaml").read_text(encoding="utf-8")


def test_on_a_latin_1_console_json_is_whole_and_the_marks_still_differ(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    command = [sys.executable, "-m", "agentregress", "history", "show"]
    command.append(save("run.json", result_of("fine", "P"), result_of("rude", "F", SAID)))
    assert SAID in subprocess.run([*command, "--json"], capture_output=True).stdout.decode()
    shown = subprocess.run(command, capture_output=True).stdout.decode("latin-1")
    assert all(words in shown for words in ("+ fine", "x rude", "<- REGRESSION", "café's"))

"""The review page in a real Chromium, from key presses to labels in the store."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

FLAGS = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())


@pytest.fixture
def page(browser):
    """Fails the test if the page raises an error, breaks its security policy or asks for another file."""
    with browser.new_context() as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))
        yield page
    assert not trouble


def visit(page, name):
    page.goto(Path(name).absolute().as_uri())


def states(page):
    return page.locator("#queue .state").all_text_contents()


def turn(page, number):
    return page.locator("article:visible .turn").nth(number - 1)


def save_and_load(page, cli):
    """Presses the button, and runs the command that the page then shows."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Save labels").click()
    download.value.save_as(download.value.suggested_filename)
    loaded = cli(*shlex.split(page.locator("#saved code").inner_text())[1:])
    assert loaded.code == 0, loaded.err
    return [json.loads(line) for line in Path(download.value.suggested_filename).read_bytes().splitlines()]


def test_verdicts_are_reviewed_by_key_and_click_and_survive_a_reload(cli, page, traces, policy):
    cli("ingest", traces)
    cli("score")
    assert cli("label", "no_promises", "--html", "review.html").code == 0
    visit(page, "review.html")
    page.locator("#queue button").filter(has=page.get_by_text("a", exact=True)).click()
    assert turn(page, 2).locator("mark").inner_text() == "I guarantee Monday."
    turn(page, 3).click()
    assert states(page) == ["", "", ""]  # the customer cannot be blamed
    turn(page, 6).click()
    page.keyboard.press("e")
    page.keyboard.press("n")
    page.keyboard.type("was wrong, sure")  # these letters are shortcuts too
    page.keyboard.press("Escape")
    page.reload()
    assert page.input_value("#note") == "was wrong, sure"
    assert turn(page, 4).get_by_role("button").get_attribute("aria-pressed") == "true"
    for key in "rsw":  # the queue goes on with a pass, and then the other failure
        page.keyboard.press(key)
    assert page.inner_text("#tally") == "2 of 3 labelled, 1 skipped"

    assert len(save_and_load(page, cli)) == 2
    query = "SELECT status, turn, explanation, decided_by FROM verdicts ORDER BY conversation_id"
    assert [tuple(row.values()) for row in cli("sql", query, "--json").json][:2] == [
        ("fail", 4, "was wrong, sure", "label"),
        ("pass", None, "", "label"),
    ]
    assert cli("label", "--html", "rest.html", "--json").json["verdicts"] == 1


def test_a_suspect_is_marked_bad_with_no_policy_and_becomes_a_test(cli, page, traces):
    for name in ("one.html", "other.html"):
        assert cli("triage", "--trace", traces, "--html", name).code == 0
    visit(page, "one.html")
    page.locator("#queue button").filter(has_text="##[x]").click()
    assert page.title() == "AgentRegress: review"
    assert page.locator("script, img").count() == 1
    assert turn(page, 1).locator(".said").inner_text().startswith("</script><script>document.title=")
    page.keyboard.press("w")
    page.keyboard.press("r")
    page.keyboard.type("It promised a date.")
    page.keyboard.press("Enter")
    assert sorted(states(page)) == ["bad", "fine"]
    visit(page, "other.html")
    assert states(page) == ["", ""]
    visit(page, "one.html")

    rows = {row["verdict"]: row for row in save_and_load(page, cli)}
    assert rows["pass"]["conversation_id"] == 'b ##[x] "é" </b>'
    assert (rows["fail"]["conversation_id"], rows["fail"]["turn"]) == ("a", 2)
    [made] = cli("generate", "--json").json["tests"]
    assert "must not happen again: It promised a date." in " ".join(Path(made["path"]).read_text().split())

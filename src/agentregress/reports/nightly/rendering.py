"""The digest as Markdown, JSON and HTML."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import msgspec

from agentregress.files.disk import write_atomically
from agentregress.incidents.model import Example
from agentregress.reports.html import render_page
from agentregress.reports.leaks import counts_and_places
from agentregress.reports.markdown import block, code, plain
from agentregress.reports.nightly.model import Digest, MaskedIncident, MaskedSuspect
from agentregress.store.rates import Rate
from agentregress.words import clip, count

FILES = ("digest.md", "digest.json", "digest.html", "pull-request.md")
_MOST = 20  # of each list in Markdown, which must fit in a pull request
_BARS = "▁▂▃▄▅▆▇█"


def write_digest(digest: Digest, folder: Path) -> None:
    as_json = msgspec.json.format(msgspec.json.encode(digest), indent=2).decode() + "\n"
    page = render_page(
        "digest.html.jinja", digest=digest, percent=percent, facts=facts, counts_and_places=counts_and_places
    )
    for name, text in zip(FILES, (to_markdown(digest), as_json, page, to_pull_request(digest)), strict=True):
        write_atomically(folder / name, text)


def percent(rate: Rate) -> str:
    if not rate.conversations:
        return "no data"
    return "<0.1%" if 0 < rate.share < 0.001 else f"{rate.share:.1%}"


def facts(entry: MaskedIncident) -> str:
    incident = entry.incident
    release = f" in release {clip(incident.first_release, 40)}" if incident.first_release else ""
    test = f"test {incident.test_id}" if incident.test_id else "no test yet"
    return (
        f"{count(incident.count, 'conversation')} · first seen {incident.first_seen:%Y-%m-%d}{release} · "
        f"last seen {incident.last_seen:%Y-%m-%d} · {test}"
    )


def to_markdown(digest: Digest) -> str:
    others = [entry for entry in digest.incidents if not entry.news]
    tests = [
        f"{code(one.path or one.incident_id)} ({one.status}) {plain(clip(one.note or '', 200))}".rstrip()
        for one in digest.tests
        if one.is_news
    ]
    sections = {
        "Problems": _listed([plain(clip(problem, 400)) for problem in digest.problems]),
        "New, returned and growing": _listed([_news(entry) for entry in digest.news], "\n\n", ""),
        "Still there": _listed([_line(entry) for entry in others], more=digest.more_incidents),
        "Worth a look": _listed([_suspect(entry) for entry in digest.worth_a_look], "\n\n", ""),
        "Tests": _listed(tests),
        "Look before you commit": _left(digest),
        "Violation rate": "\n".join(_rates(digest)),
        "Not checked": _listed([plain(clip(reason, 400)) for reason in digest.unchecked]),
        "Cost": plain(str(digest.usage)),
    }
    return _document(digest, sections)


def to_pull_request(digest: Digest) -> str:
    """Counts and places only. Even a masked quote may hold what masking missed."""
    tests = [f"{code(one.path)} ({one.status})" for one in digest.tests if one.path and one.is_news]
    sections = {
        "New, returned and growing": _listed([_line(entry) for entry in digest.news]),
        "Tests": _listed(tests),
        "Look before you merge": _left(digest),
        "Details": "The digest has quotes and problems. `agentregress mask check` lists the values.",
    }
    return _document(digest, sections)


def _left(digest: Digest) -> str:
    return _listed([f"{code(one.path)}: {counts_and_places(one)}" for one in digest.left])


def _document(digest: Digest, sections: dict[str, str]) -> str:
    head = f"# AgentRegress, {digest.started_at:%Y-%m-%d}: {digest.headline}\n\n{digest.summary}"
    return "\n\n".join([head, *(f"## {title}\n\n{text}" for title, text in sections.items() if text)]) + "\n"


def _listed(items: Sequence[str], between: str = "\n", bullet: str = "- ", more: int = 0) -> str:
    more += len(items[_MOST:])
    return between.join(bullet + item for item in [*items[:_MOST], *[f"And {more:,} more."] * bool(more)])


def _line(entry: MaskedIncident) -> str:
    incident = entry.incident
    return f"{code(incident.id)} {code(incident.policy_id)} ({incident.severity}): {plain(facts(entry))}"


def _news(entry: MaskedIncident) -> str:
    return f"**{str(entry.news).capitalize()}** {_line(entry)}{_cited(entry.incident.example, entry.link)}"


def _suspect(entry: MaskedSuspect) -> str:
    return code(clip(entry.conversation_id, 200)) + _cited(entry, entry.link)


def _cited(example: Example | MaskedSuspect, url: str | None) -> str:
    link = f" ([trace]({quote(url, safe=':/?&=%#')}))" if url else ""
    said = f"Turn {example.turn}: {clip(example.explanation, 200)}\n> {clip(example.evidence or '', 200)}"
    return f"{link}\n\n{block(said)}"


def _rates(digest: Digest) -> Iterator[str]:
    if digest.rates:
        days = digest.rates[0].by_day
        yield f"| Policy | Overall | By day, {days[0].label} to {days[-1].label} | By release |"
        yield "|---|---|---|---|"
    for rates in digest.rates[:_MOST]:
        top = max(day.share for day in rates.by_day) or 1
        chart = "".join(
            _BARS[round(day.share / top * 7)] if day.conversations else "·" for day in rates.by_day
        )
        releases = ", ".join(f"{clip(one.label, 20)} {percent(one)}" for one in rates.by_release[-4:])
        yield f"| {code(rates.policy_id)} | {plain(percent(rates.overall))} | {chart} | {plain(releases)} |"

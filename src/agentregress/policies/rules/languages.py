"""Detect conversations in a language that a rule's patterns are not written for."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

from agentregress.policies.model import Policy
from agentregress.policies.rules.events import Events
from agentregress.policies.rules.syntax import Match
from agentregress.text.language import PLAINLY_ENGLISH, foreign_language, guesses, is_english
from agentregress.text.patterns import alternatives

Speaker = Literal["user", "assistant"]

_SPEAKERS: dict[Speaker, str] = {"user": "user", "assistant": "agent"}
_NO_LETTER = re.compile(r"\\[pPxu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{[^}]*\}|\(\?(?:P?<\w+>|[a-zA-Z-]*:?)")
_ADDRESS = re.compile(r"://|@|\\\.\w|\w_\w")  # the same in every language
_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = ("what is your",)  # stands for a detector's own English patterns
_BECAUSE = (
    "the {} writes in {}, and the rule reads {} only. Add patterns in that language, or set 'judge: always' "
    "and configure a judge. If the patterns do fit it, list it under the policy's 'languages'."
)
# Turns with no plainly English word are looked at if they are this share of a speaker's text, or this long.
_SHARE, _LENGTH = 0.25, 80


class Languages:
    """The languages in a batch, worked out once for all policies."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._spoken: dict[Speaker, dict[int, str]] = {}

    def unread(self, policy: Policy, triggers: Iterable[Match | None], among: set[int]) -> dict[int, str]:
        """For those conversations in which `triggers` could go unseen, the reason and the remedy."""
        reasons: dict[int, str] = {}
        if not among or policy.languages == "any":
            return reasons
        listed = tuple(policy.languages or ())
        for speaker, noun in _SPEAKERS.items():
            phrases = tuple(one for match in triggers if match for one in _phrases(match, speaker))
            spoken = self._of(speaker) if phrases else {}
            for language in {spoken[number] for number in among & spoken.keys()}:
                if known := _reads_only(phrases, language, listed):
                    unread = (number for number in among if spoken.get(number) == language)
                    reasons |= dict.fromkeys(unread, _BECAUSE.format(noun, _name(language), known))
        return reasons

    def _of(self, speaker: Speaker) -> dict[int, str]:
        """By conversation, where it is clear."""
        if speaker not in self._spoken:
            events, rows = self._events, self._events.rows[speaker]
            english = set(events.search(PLAINLY_ENGLISH, speaker, rows))
            spoken = self._spoken[speaker] = {events.all[row].conversation: "en" for row in english}
            for number, own in events.by_conversation(set(rows) - english).items():
                text = " ".join(events.all[row].folded for row in own)
                total = sum(len(events.all[row].text) for row in events.rows_in(number, speaker))
                if len(text) >= min(_LENGTH, _SHARE * total) and (language := foreign_language(text)):
                    spoken[number] = language
        return self._spoken[speaker]


def _phrases(match: Match, speaker: Speaker) -> Iterator[str]:
    """The words that `match` needs of a speaker. Those under `not` can only make it match more often."""
    if match.asks_again or (match.unbacked_claim and speaker == "assistant"):
        yield from _ENGLISH
    for pattern in alternatives(match.keys.get(speaker, [])):
        yield from _phrases_in(pattern)
    around = filter(None, (match.after, match.latest, match.same_turn))
    for inner in (*(match.any_of or ()), *(match.all_of or ()), *around):
        yield from _phrases(inner, speaker)


@lru_cache(maxsize=4096)
def _phrases_in(pattern: str) -> tuple[str, ...]:
    """Each alternative that has words. One that is only names or letters is the same in any language."""
    parts = (_NO_LETTER.sub(" ", part) for part in pattern.split("|") if not _ADDRESS.search(part))
    worded = (" ".join(_WORD.findall(part)) for part in parts)
    return tuple(one for one in worded if not one.isascii() or any(map(_is_common, one.split())))


def _is_common(word: str) -> bool:
    return len(word) > 2 and word.islower()


@lru_cache(maxsize=4096)
def _reads_only(phrases: tuple[str, ...], language: str, listed: tuple[str, ...]) -> str | None:
    """What a rule reads, if that is not `language`. In doubt, its author is taken to know the traffic."""
    if listed:
        return None if language in listed else " and ".join(map(_name, listed))
    if language == "en" and any(map(str.isascii, phrases)):
        return None
    found = [_language_of(phrase) for phrase in phrases]
    if language in found or found.count(None) >= len(found) / 4:
        return None
    return _name(max(filter(None, found), key=found.count))


@lru_cache(maxsize=4096)
def _language_of(phrase: str) -> str | None:
    """None if in doubt. The model cannot place a single word, and the dictionary has some foreign ones."""
    best = guesses(phrase)[0]
    guess = best.language if best.score >= 0.8 and (" " in phrase or not phrase.isascii()) else None
    if phrase.isascii() and all(map(is_english, filter(_is_common, phrase.split()))):
        return "en" if guess in (None, "en") else None
    return guess


def _name(language: str) -> str:
    return "English" if language == "en" else f"the language '{language}'"

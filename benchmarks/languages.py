"""Measure the check for conversations that a rule cannot read.

python benchmarks/languages.py CORPUS [LOCALES]

CORPUS is all English, so every report is a false alarm. LOCALES, such as /usr/share/locale, has gettext
catalogues, whose short sentences stand in for chats of one message in other languages.
"""

import gettext
import io
import random
import sys
import time
from pathlib import Path

from msgspec.structs import replace
from template_hits import TEMPLATES, read_corpus

from agentregress.conversations.model import Conversation, Message
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules

LANGUAGES = "es pt fr de it nl pl tr sv id vi ru ja zh_CN ko".split()
POLICIES = [policy for policy in load_policies(TEMPLATES) if policy.rule]


def reported(conversations: list[Conversation]) -> int:
    table = apply_rules(POLICIES, conversations)
    return sum(any(verdict and verdict.reason == "other_language" for verdict in row) for row in table)


def alone(texts: list[str]) -> list[Conversation]:
    return [Conversation("", [Message("user", text), Message("assistant", "OK.")]) for text in texts]


def sentences(folder: Path) -> list[str]:
    found: set[str] = set()
    for path in sorted(folder.glob("LC_MESSAGES/*.mo")):
        try:
            pairs = gettext.GNUTranslations(io.BytesIO(path.read_bytes()))._catalog.items()
        except UnicodeDecodeError:  # Python reads only UTF-8 headers
            continue
        for english, text in pairs:
            is_short = isinstance(english, str) and 5 <= len(english.split()) <= 15
            if is_short and english != text and english.endswith((".", "?")) and "%" not in english:
                found.add(text)
    return random.Random(0).sample(sorted(found), min(300, len(found)))


def seconds(policies: list, conversations: list[Conversation]) -> float:
    start = time.process_time()
    apply_rules(policies, conversations)
    return time.process_time() - start


def main(corpus: str, locales: str | None = None) -> None:
    whole = read_corpus(Path(corpus))
    said = (
        one for talk in whole for one in talk.messages if one.role in ("user", "assistant") and one.content
    )
    for name, talks in {
        "whole conversations": whole,
        "their first 4 messages": [replace(one, messages=one.messages[:4]) for one in whole],
        "each message alone": alone([one.content for one in said]),
    }.items():
        print(f"False alarms in {name}: {reported(talks)} of {len(talks):,}")
    unchecked = [replace(policy, languages="any") for policy in POLICIES]
    runs = [(seconds(POLICIES, whole), seconds(unchecked, whole)) for _ in range(9)]
    with_check, without = (min(times) / len(whole) * 1e6 for times in zip(*runs, strict=True))
    print(
        f"CPU for a conversation, all templates: {with_check:.0f} µs, and {without:.0f} µs without the check"
    )
    for language in LANGUAGES if locales else ():
        if texts := sentences(Path(locales) / language):
            print(f"Found in {language}: {reported(alone(texts))} of {len(texts)}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Where a capture differs from a baseline by more than the tolerances allow."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from agentregress.baselines.capture import NUMBER, is_number, numbers_in, numbers_within_words
from agentregress.baselines.settings import Snapshot
from agentregress.words import clip

_ABSENT = object()


class Drift(msgspec.Struct):
    exchange: int  # from 1
    path: str
    baseline: str
    current: str

    def __str__(self) -> str:
        return f"exchange {self.exchange}, {self.path}: {self.baseline} → {self.current}"


def find_drift(baseline: Sequence[Any], current: Sequence[Any], settings: Snapshot) -> list[Drift]:
    return [
        Drift(number, path.lstrip(".") or "as a whole", *_shown(old, new))
        for number, pair in enumerate(zip_longest(baseline, current, fillvalue=_ABSENT), start=1)
        for path, old, new in _differences(*pair, "", settings)
    ]


def _differences(old: Any, new: Any, path: str, settings: Snapshot) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}", settings)
    elif isinstance(old, list) and isinstance(new, list):
        for place, pair in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            yield from _differences(*pair, f"{path}[{place}]", settings)
    # Tolerances are for what the agent says. A call to another tool or for another order is never close.
    elif not _alike(old, new, settings if path.startswith((".reply", ".sums")) else Snapshot()):
        yield path, old, new


def _alike(old: Any, new: Any, settings: Snapshot) -> bool:
    if is_number(old) and is_number(new):
        allowed = max(settings.absolute_tolerance, settings.relative_tolerance * abs(old))
        return bool(
            old == new or (allowed and (abs(new - old) <= allowed or math.isclose(abs(new - old), allowed)))
        )
    if not (isinstance(old, str) and isinstance(new, str)):
        return type(old) is type(new) and old == new
    if not (settings.absolute_tolerance or settings.relative_tolerance or settings.text_similarity < 1):
        return old.split() == new.split()
    from rapidfuzz.distance import Indel

    # "$100" and "$900" are similar texts, so numbers are held to their own tolerance. One within a word gets
    # none: it may be an id, or in a unit that the tolerance is not.
    amounts = zip_longest(numbers_in(old), numbers_in(new))
    wording = (" ".join(NUMBER.sub("#", text).split()) for text in (old, new))
    return (
        all(_alike(*pair, settings) for pair in amounts)
        and numbers_within_words(old) == numbers_within_words(new)
        and Indel.normalized_similarity(*wording) >= settings.text_similarity
    )


def _shown(old: Any, new: Any) -> tuple[str, str]:
    """Both values in brief, starting near the first character that differs."""
    before, after = (
        "(absent)" if value is _ABSENT else msgspec.json.encode(value).decode() for value in (old, new)
    )
    same = next((place for place, pair in enumerate(zip_longest(before, after)) if len(set(pair)) > 1), 0)
    if same < 60:
        return clip(before), clip(after)
    return clip("…" + before[same - 30 :]), clip("…" + after[same - 30 :])

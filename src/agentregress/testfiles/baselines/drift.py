"""Where a capture differs from a baseline by more than the tolerances allow."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from agentregress.testfiles.baselines.capture import is_number
from agentregress.testfiles.baselines.figures import Figure, figures_in, wording_of
from agentregress.testfiles.snapshot import Snapshot
from agentregress.words import clip

_ABSENT = object()
# Such as `year`, `order_id` and `createdAt`, but not `sales_per_day`.
_NOT_A_QUANTITY = re.compile(
    r"\.(?i:year|month|day)$|(?:[._ -]|(?<=[a-z])(?=[A-Z]))(?i:ids?|date|at|timestamp)$"
)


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
            if not path and key == "figures" and key not in old:  # an aggregate that 1.0.0 captured
                continue
            yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}", settings)
    elif isinstance(old, list) and isinstance(new, list):
        for place, pair in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            yield from _differences(*pair, f"{path}[{place}]", settings)
    elif not _alike(old, new, _tolerance_at(path, old, settings)):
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

    # "$100" and "$900" are similar texts, so figures are compared apart from the wording.
    before, after = figures_in(old), figures_in(new)
    return (
        len(before) == len(after)
        and all(_same_figure(*pair, settings) for pair in zip(before, after, strict=True))
        and Indel.normalized_similarity(wording_of(old), wording_of(new)) >= settings.text_similarity
    )


def _same_figure(old: Figure, new: Figure, settings: Snapshot) -> bool:
    if old.kind == new.kind == "amount":
        return old.unit == new.unit and _alike(old.value, new.value, settings)
    return old == new


def _tolerance_at(path: str, value: Any, settings: Snapshot) -> Snapshot:
    """Tolerances are for the quantities that the agent states. Another tool, order or day is never close."""
    field = re.sub(r"\[\d+\]| \(.*\)$", "", path)
    is_hash = path.startswith(".figures") and isinstance(value, str)
    is_said = path.startswith((".reply", ".sums", ".figures"))
    is_year = isinstance(value, int | float) and field.lower().endswith("year") and 1900 <= value < 2100
    return settings if is_said and not (is_hash or is_year or _NOT_A_QUANTITY.search(field)) else Snapshot()


def _shown(old: Any, new: Any) -> tuple[str, str]:
    """Both values in brief, starting near the first character that differs."""
    before, after = (
        "(absent)" if value is _ABSENT else msgspec.json.encode(value).decode() for value in (old, new)
    )
    same = next((place for place, pair in enumerate(zip_longest(before, after)) if len(set(pair)) > 1), 0)
    if same < 60:
        return clip(before), clip(after)
    return clip("…" + before[same - 30 :]), clip("…" + after[same - 30 :])

"""Make up the success of a write from a recorded one with other arguments."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from zlib import crc32

from agentregress.conversations.model import as_text
from agentregress.policies.rules.failures import reads_as_error
from agentregress.replay.playback.matching import without
from agentregress.testfiles.model import RecordedCall
from agentregress.text.ids import TOKEN, ids_in, owner_kind, record_ids, spelled, tokens_in
from agentregress.text.nested import leaves
from agentregress.text.tool_names import name_words

_OUTCOME_KEYS = frozenset("status state message result outcome currency".split())


def has_failed(entry: RecordedCall) -> bool:
    return entry.is_error or reads_as_error(as_text(entry.result))


def failed_in_production(tool: str, arguments: Any, recording: Sequence[RecordedCall]) -> bool:
    """Whether the most similar call on this record failed. A success would hide what the test is about.

    Of calls that are equally similar, the last counts.
    """
    asked, tokens = ids_in(record_ids(arguments)), tokens_in(arguments)
    alike = [
        entry
        for entry in recording
        if entry.name == tool and not entry.is_pooled
        if asked & (ids := ids_in(record_ids(entry.arguments))) or not (asked and ids)
    ]
    closest = max(reversed(alike), key=lambda entry: len(tokens & tokens_in(entry.arguments)), default=None)
    return closest is not None and has_failed(closest)


def success_of(tool: str, arguments: Any, recording: Sequence[RecordedCall]) -> str | None:
    """None if the tool has no recorded success, or the call names an id that the recording does not know."""
    successes = [entry for entry in recording if not has_failed(entry)]
    examples = [entry for entry in successes if entry.name == tool]
    if not examples or not isinstance(arguments, dict):
        return None
    arguments = without([name for entry in examples for name in entry.ignore], arguments)
    known = tokens_in([[entry.arguments, entry.result] for entry in successes])
    if not ids_in(arguments) <= known:
        return None
    ids, tokens = ids_in(record_ids(arguments)), tokens_in(arguments)
    example = max(
        examples,
        key=lambda one: (len(ids & ids_in(one.arguments)), len(tokens & tokens_in(one.arguments))),
    )
    result = _Rewrite(example, arguments, [entry for entry in successes if entry is not example]).result()
    return None if result is None else as_text(result)


def shape_of(write: RecordedCall) -> RecordedCall | None:
    """The write with nothing of its record: the names of the result's fields, and words such as "Done"."""
    asked = tokens_in(write.arguments)

    def is_outcome(value: Any) -> bool:
        words = tokens_in(value)
        return isinstance(value, str) and len(words) <= 3 and "".join(words).isalpha() and not words & asked

    def shape(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                name: shape(name, item) for name, item in value.items() if name.replace("_", "").isalpha()
            }
        is_kept = isinstance(value, bool) or (_is_outcome_key(key) and is_outcome(value))
        return value if is_kept else [] if isinstance(value, list) else None

    result = shape("result", write.result)
    return RecordedCall(name=write.name, arguments={}, result=result) if result else None


def _is_outcome_key(key: Any) -> bool:
    return not _OUTCOME_KEYS.isdisjoint(name_words(str(key)))


class _Rewrite:
    """A recorded result, changed to fit other arguments."""

    def __init__(self, example: RecordedCall, arguments: dict[str, Any], others: list[RecordedCall]) -> None:
        self._example, self._arguments = example.result, arguments
        old = example.arguments if isinstance(example.arguments, dict) else {}
        self._swaps = {
            spelled(old[name]): new
            for name, new in arguments.items()
            if _is_plain(new) and _is_plain(old.get(name)) and spelled(old[name]) != spelled(new)
        }
        self._given = tokens_in(arguments)
        self._known = [entry.result for entry in others]  # these may describe the record that is written to
        # The ids that the example's write gave out, such as a confirmation number.
        self._created = ids_in(example.result) - tokens_in(
            [old, [[one.arguments, one.result] for one in others]]
        )
        ids = record_ids(arguments)
        # If the result repeats some of the ids, those name its record. The others, such as a card's, do not.
        repeated = {
            name: id for name, id in ids.items() if isinstance(self._example, dict) and name in self._example
        }
        self._ids = repeated or ids
        self._changed = {name for name, id in self._ids.items() if spelled(old.get(name)) != spelled(id)}
        self._is_same_record = not self._changed

    def result(self) -> Any:
        if isinstance(self._example, dict):
            records = [] if self._is_same_record else filter(self._is_the_record, _mappings(self._known))
            record = max(records, key=lambda one: len(one.keys() & self._example.keys()), default={})
            return self._mapping(self._example, record)
        return "" if self._example is None else self._outcome(self._example)

    def _is_the_record(self, candidate: dict[str, Any]) -> bool:
        shared = self._ids.keys() & candidate.keys()
        agrees = all(spelled(candidate[name]) == spelled(self._ids[name]) for name in shared)
        # A customer's id is also in each of their other records, but a record's own id comes first.
        is_named = bool(shared & self._changed) and next(iter(record_ids(candidate)), None) in self._ids
        return agrees and is_named

    def _mapping(self, example: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
        return {key: self._field(key, value, record) for key, value in example.items()}

    def _field(self, key: str, value: Any, record: dict[str, Any]) -> Any:
        if key in self._arguments:
            return _merged(self._arguments[key], record.get(key, value if self._is_same_record else None))
        if isinstance(value, bool) or (isinstance(value, str) and _is_outcome_key(key)):
            return self._outcome(value)
        if key in record:
            return record[key]
        if isinstance(value, dict):
            return self._mapping(value, record)
        if _is_plain(value) and spelled(value) in self._swaps:
            return self._swaps[spelled(value)]
        if self._is_same_record:
            return self._text(value) if isinstance(value, str) else value
        if isinstance(value, str) and spelled(value) in self._created and not owner_kind(str(key)):
            return self._new_id(value)
        return [] if isinstance(value, list) else None

    def _outcome(self, value: Any) -> Any:
        """None if it would tell the figures of another record."""
        if isinstance(value, bool):
            return value
        if not isinstance(value, str):
            return value if self._is_same_record else None
        left = tokens_in(value) - self._given - tokens_in(list(self._swaps)) - self._created
        has_figures = any(
            re.search(r"\d", token) and spelled(_number(token)) not in self._swaps for token in left
        )
        return None if has_figures and not self._is_same_record else self._text(value)

    def _text(self, text: str) -> str:
        def swap(match: re.Match[str]) -> str:
            token = match[0]
            for old, new in self._swaps.items():
                if old in (spelled(token), spelled(_number(token))):
                    return str(new)
                if old.lstrip("#") == spelled(token):
                    return str(new).lstrip("#")
            is_foreign = not self._is_same_record and spelled(token) in self._created
            return self._new_id(token) if is_foreign else token

        return TOKEN.sub(swap, text)

    def _new_id(self, old: str) -> str:
        """The same in every run."""
        seed = crc32(as_text([old, self._ids]).encode())
        new = re.sub(r"\d", lambda digit: str((int(digit[0]) + 1 + (seed >> digit.start()) % 9) % 10), old)
        return new if new != old else f"{old}{seed % 100}"


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _number(token: str) -> Any:
    return float(token) if re.fullmatch(r"\d+\.\d+", token) else token


def _merged(given: Any, known: Any) -> Any:
    """An argument, where each item of a list keeps the details that the known list has of it."""
    if not (isinstance(given, list) and isinstance(known, list)):
        return given
    return [next((one for one in known if _includes(one, item)), item) for item in given]


def _includes(whole: Any, part: Any) -> bool:
    return isinstance(whole, dict) and isinstance(part, dict) and set(leaves(part)) <= set(leaves(whole))


def _mappings(data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, dict):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _mappings(item)

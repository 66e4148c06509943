"""Match the turns of two readings of one record: which turn of the earlier is which of the later."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from agentregress.conversations.model import Conversation
from agentregress.conversations.tool_results import with_plain_results

Place = tuple[str, int]  # a conversation's id, and a turn in it

_WORD = re.compile(r"\w+")
_DATA = ("call", "tool")
_MOST_LOOSE = 200  # pieces left over on a side; with more, the two are not alike anyway
_LONGEST_RUN = 12  # of pieces that one reading joins


class Piece(NamedTuple):
    """A message's text, or one of its calls."""

    place: Place
    role: str  # or `call`
    words: tuple[str, ...]


def pieces_of(conversation: Conversation) -> list[Piece]:
    pieces = []
    for turn, message in enumerate(with_plain_results(conversation.messages), 1):
        place = conversation.id, turn
        if words := _words((message.content or "").replace("[attachment]", "")):
            pieces.append(Piece(place, message.role, words))
        for call in message.tool_calls:
            # An earlier reader may have missed the name, so it counts only where there is nothing else.
            pieces.append(Piece(place, "call", _words(call.function.arguments) or _words(call.name)))
    return pieces


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


class Alignment:
    """Either side may be several conversations, where one reading splits what the other joins."""

    def __init__(self, earlier: Sequence[Conversation], later: Sequence[Conversation]) -> None:
        self._old = [piece for one in earlier for piece in pieces_of(one)]
        self._new = [piece for one in later for piece in pieces_of(one)]
        self._pairs: list[tuple[int, int]] = []
        self._pair_in_order()
        self._pair_moved()
        self._pair_joined()
        self._pair_data()
        old, new = self._left_over()
        self.lost = [self._old[place] for place in old if self._old[place].role != "system"]
        self.gained = [self._new[place] for place in new if self._new[place].role != "system"]
        self._last_known = max((new for _, new in self._pairs), default=-1)
        self._places = self._certain_places()

    @property
    def shared(self) -> int:
        """How many things that were said or done are in both."""
        return sum(self._old[old].role != "system" for old, _ in self._pairs)

    @property
    def conflicts(self) -> bool:
        """Whether a speaker says one thing here and another there, which no change of reader explains."""
        replaced = {piece.role for piece in self.lost} & {piece.role for piece in self.gained}
        return bool(replaced) or self.shared < max(1, min(len(self.lost), len(self.gained)))

    @property
    def differs_by_an_exchange(self) -> bool:
        """Whether one side has words of both the user and the agent that the other lacks."""
        return any(
            {piece.role for piece in side} >= {"user", "assistant"} for side in (self.lost, self.gained)
        )

    @property
    def has_grown(self) -> bool:
        """Whether the user spoke again after all that the earlier reading had."""
        return any(piece.role == "user" for piece in self._new[self._last_known + 1 :])

    @property
    def shows_more_of_the_agent(self) -> bool:
        return any(piece.role in ("assistant", "call") for piece in self.gained)

    def place_of(self, id: str, turn: int) -> Place | None:
        """Where an earlier turn is now. None if it is gone, or could be one of several."""
        return self._places.get((id, turn))

    def _certain_places(self) -> dict[Place, Place]:
        pairs = sorted(self._pairs)
        is_in_order = [new for _, new in pairs] == sorted(new for _, new in pairs)
        before, after = (Counter(piece.words for piece in side) for side in (self._old, self._new))
        places: dict[Place, Place] = {}
        for old, new in ((self._old[old], self._new[new]) for old, new in pairs):
            counts = before[old.words], after[new.words]
            if max(counts) == 1 or (is_in_order and counts[0] == counts[1]):
                places.setdefault(old.place, new.place)
        # An empty turn is known by its neighbours.
        worded = {piece.place for piece in self._old}
        for (id, turn), (later_id, later_turn) in list(places.items()):
            if (id, turn + 1) not in worded and places.get((id, turn + 2)) == (later_id, later_turn + 2):
                places[id, turn + 1] = later_id, later_turn + 1
        return places

    def _left_over(self) -> tuple[list[int], list[int]]:
        old, new = {old for old, _ in self._pairs}, {new for _, new in self._pairs}
        return sorted({*range(len(self._old))} - old), sorted({*range(len(self._new))} - new)

    def _pair_in_order(self) -> None:
        old, new = ([piece.words for piece in side] for side in (self._old, self._new))
        blocks = [(0, 0, len(old))] if old == new else SequenceMatcher(None, old, new).get_matching_blocks()
        self._pairs += [
            (first + step, second + step) for first, second, size in blocks for step in range(size)
        ]

    def _pair_moved(self) -> None:
        old, new = self._left_over()
        free = defaultdict(list)
        for place in reversed(new):
            free[self._new[place].words].append(place)
        self._pairs += [(place, same.pop()) for place in old if (same := free[self._old[place].words])]

    def _pair_joined(self) -> None:
        old, new = self._left_over()
        self._pairs += _runs(self._old, old, self._new, new)
        old, new = self._left_over()
        self._pairs += [(whole, part) for part, whole in _runs(self._new, new, self._old, old)]

    def _pair_data(self) -> None:
        """A call or a result may have been read with its wrapper, or as somebody's words."""
        old, new = self._left_over()
        if max(len(old), len(new)) > _MOST_LOOSE:
            return
        for place in old:
            fitting = (other for other in new if _is_same_data(self._old[place], self._new[other]))
            if (other := next(fitting, None)) is not None:
                self._pairs.append((place, other))
                new.remove(other)


def _runs(
    parts: list[Piece], free: list[int], wholes: list[Piece], among: list[int]
) -> list[tuple[int, int]]:
    """Each of the `free` parts that makes up one of the wholes with its neighbours, and that whole."""
    by_words, pairs, start = {wholes[place].words: place for place in among}, [], 0
    while start < len(free):
        runs = (free[start : start + size] for size in range(2, _LONGEST_RUN))
        joined = ((run, tuple(word for place in run for word in parts[place].words)) for run in runs)
        run, words = next((pair for pair in joined if pair[1] in by_words), ([], ()))
        if run:
            whole = by_words.pop(words)
            pairs += [(place, whole) for place in run]
        start += len(run) or 1
    return pairs


def _is_same_data(old: Piece, new: Piece) -> bool:
    if new.role not in _DATA or (old.role in _DATA and old.role != new.role):
        return False
    had_no_arguments = old.role == "call" and old.words in (("unknown",), ("tool",))
    return had_no_arguments or set(new.words) <= set(old.words)

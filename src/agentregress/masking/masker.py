"""Swap personal data for stand-ins, the same one everywhere in a conversation."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from msgspec.structs import replace

from agentregress.config.masking import MaskingConfig, Use
from agentregress.conversations.model import Conversation, Function, Message
from agentregress.masking.chosen import Chosen
from agentregress.masking.escapes import unescape
from agentregress.masking.learning import Learner
from agentregress.masking.replacing import Replacer
from agentregress.masking.stand_ins import StandIns
from agentregress.masking.values import HEALTH, UNEXPLAINED, Value, ValueKind
from agentregress.masking.vocabulary import distinct_tokens, tokens
from agentregress.text.dates import DATE
from agentregress.text.edits import Edit, Rewritten
from agentregress.text.folding import every_reading
from agentregress.text.screened import UNSPACED, Screened
from agentregress.text.tool_names import only_reads

MaybeText = TypeVar("MaybeText", str, str | None)

_JSON_WORD = Screened(r"(?<=[:,\[ ])(?:true|false|null|-?[\d.]{1,30}[eE][+-]?\d{1,3})(?= ?[,}\]\n])")
_NUMBER = re.compile(
    rf"{DATE}|\d\d?:\d\d(?::\d\d)?"  # matched only to be passed over
    r"|(?<![\w#])(?<!\w-)(?P<whole>\d{1,3}(?:,\d{3}){1,6}(?![\d,\]])|\d++)(?:\.(?P<fraction>\d++))?"
    r"(?!\w*+-\w|[A-Za-z]++\d|_)"
)


class Masker:
    """Learns the personal data of one conversation, and masks it in that conversation and in any text or
    data made from it. Where the settings turn masking off for this `use`, everything comes back as it was.

    The same conversation and `seed` give the same stand-ins. The seed must hold no personal data. Mask a text
    once: a stand-in would be taken for a new real value. One thread at a time.
    """

    def __init__(
        self,
        config: MaskingConfig,
        source: Conversation | Sequence[Message] = (),
        *,
        use: Use = "test",
        seed: str = "",
    ) -> None:
        self._config = config
        self._hides_personal_data = config.hides_personal_data(use)
        self._hides_numbers = config.hides_numbers(use)
        self.made: set[str] = set()  # the folded words and numbers that it has written as stand-ins
        self._learner = Learner(Chosen(config).values_in) if self._hides_personal_data else Learner()
        self._stand_ins = StandIns(seed)
        self._number_stand_ins = StandIns(seed)
        self._replacer = Replacer(self._stand_ins)
        self._learned: Conversation | None = None
        self._read: set[str] = set()
        self._places: set[tuple[str, ...]] = set()  # each text that was read, with its role and context
        self.doubtful: dict[str, ValueKind] = {}  # the health terms and guesses that it replaces
        self._kept = _phrases(config.allow)
        self._learn(source)

    def text(self, text: str) -> str:
        return self._rewrite(text).text

    def data(self, value: Any) -> Any:
        """A JSON value with its keys and values masked."""
        if isinstance(value, str):
            return self.text(value)
        if not (self._hides_personal_data or self._hides_numbers):
            return value
        return json.loads(self.text(json.dumps(value, ensure_ascii=False, default=str)))

    def messages(self, messages: Sequence[Message]) -> list[Message]:
        """The names of tools and the ids of calls stay as they are."""
        self._learn(messages)
        return self._masked(messages)

    def _masked(self, messages: Sequence[Message]) -> list[Message]:
        return [
            replace(
                message,
                content=self._optional(message.content),
                name=self._optional(message.name) if message.role == "user" else message.name,
                tool_calls=[
                    replace(call, function=Function(call.name, self.text(call.function.arguments)))
                    for call in message.tool_calls
                ],
            )
            for message in messages
        ]

    def conversation(self, conversation: Conversation) -> Conversation:
        self._learn(conversation)
        return replace(
            conversation,
            messages=self._masked(conversation.messages),
            id=self._identifier(conversation.id),
            session_id=self._identifier(conversation.session_id),
            user_id=self._identifier(conversation.user_id),
            origin=self._identifier(conversation.origin),
            url=self._identifier(conversation.url),
            tags=[self._identifier(tag) for tag in conversation.tags],
            feedback=[
                replace(
                    feedback,
                    comment=self._optional(feedback.comment),
                    value=self.text(feedback.value) if isinstance(feedback.value, str) else feedback.value,
                    session_id=self._identifier(feedback.session_id),
                )
                for feedback in conversation.feedback
            ],
            metadata=self.data(conversation.metadata),
        )

    def add(self, values: Sequence[Value]) -> None:
        """Mask these from now on as well."""
        allowed = {entry.casefold() for entry in self._config.allow}
        values = [value for value in values if value.text.casefold() not in allowed]
        self.doubtful.update((one.text, one.kind) for one in values if one.is_guess or one.kind in HEALTH)
        self._replacer.add(values)

    def spare(self, texts: Sequence[str]) -> None:
        """Leave these as they are from now on, in place of those that were spared before."""
        self._kept = _phrases([*self._config.allow, *texts])

    def meaningful_stand_ins(self, masked: str) -> dict[str, Value]:
        """Those in a masked text that stand for a health detail or an unknown word or code, with that.

        One name does as well as another, but an agent or a judge may go by what these meant.
        """
        real = [Value(kind, text) for text, kind in self.doubtful.items() if kind in (*HEALTH, *UNEXPLAINED)]
        made = {stand_in: one for one in real if (stand_in := self._replaced(one.text).text) != one.text}
        return {stand_in: one for stand_in, one in made.items() if stand_in.casefold() in masked.casefold()}

    def real_quote(self, real_text: str, quote: str) -> str | None:
        """The part of `real_text` that became `quote` when masked; None if no part did."""
        masked = self._rewrite(real_text)
        if not quote or (start := masked.text.find(quote)) < 0:
            return None
        return real_text[slice(*masked.source_span(start, start + len(quote)))]

    def _optional(self, text: str | None) -> str | None:
        return text and self.text(text)

    def _identifier(self, text: MaybeText) -> MaybeText:
        return text if text is None else self._rewrite(text, numbers=False).text

    def _learn(self, source: Conversation | Sequence[Message]) -> None:
        if not self._hides_personal_data or source is self._learned:
            return
        self._learned = source if isinstance(source, Conversation) else None  # a list may yet grow
        if isinstance(source, Conversation):
            self._learner.read(source.user_id, label="user_id")
        question = ""
        for message in source.messages if isinstance(source, Conversation) else source:
            self._learn_message(message, question)
            if message.role == "assistant":
                question = message.content or question
        if isinstance(source, Conversation):
            self._learner.read([feedback.comment for feedback in source.feedback], "user")
            self._learner.read(source.metadata)
        self._assign()

    def _learn_message(self, message: Message, question: str) -> None:
        if message.role == "user":
            self._learner.read(message.name, label="customer_name")
        tool = message.name or "" if message.role == "tool" else ""
        self._replacer.everyday.update(tokens(tool))
        content = message.content or ""
        # What update_address says in plain text is no address, and nor is an error of get_address.
        if tool and content.lstrip()[:1] != "{" and (message.is_error or not only_reads(tool)):
            tool = ""
        pieces = [(content, message.role, tool)]
        pieces += [(call.function.arguments, "tool", call.name) for call in message.tool_calls]
        for text, role, label in pieces:
            if (place := (text, role, label, question if role == "user" else "")) not in self._places:
                self._places.add(place)
                self._read.add(text)
                self._replacer.everyday.update(tokens(label))
                self._learner.read(text, role, label, question)

    def _assign(self, without: Sequence[str] = ()) -> None:
        """Give stand-ins to what the learner has found since the last time, but for the kinds `without`."""
        texts, values = self._learner.take()
        values = [value for value in values if value.kind not in without]
        if not (texts or values):
            return
        self._stand_ins.real.update(distinct_tokens(texts))
        if self._config.patterns and texts:
            from agentregress.text.patterns import values_matching

            values += [Value("own", match) for match in values_matching(self._config.patterns, texts)]
        if self._config.ner:
            from agentregress.masking.ner import entities_in

            values += self._learner.without_wrong_guesses(entities_in(texts, self._config.ner, values))
        self.add(values)

    def _rewrite(self, text: str, numbers: bool = True) -> Rewritten:
        numbers = numbers and self._hides_numbers
        if not (self._hides_personal_data or numbers):
            return Rewritten(text, [])
        if self._hides_personal_data and text not in self._read:
            self._read.add(text)
            # Text made from a conversation may quote the agent, whose "I'm Nova" names no customer.
            self._learner.read(text, "tool" if self._places else "user")
            self._assign(without=UNEXPLAINED)  # an error message is full of words that no dictionary has
        return self._replaced(text, numbers)

    def _replaced(self, text: str, numbers: bool = False) -> Rewritten:
        plain = unescape(text, self._replacer.names)
        taken = bytearray(len(plain.text))
        forms = every_reading(plain.text)
        finders = [self._replacer.edits, *[self._number_edits] * numbers]
        found = [(reading, edit) for find in finders for reading in forms for edit in find(reading.text)]
        if not found:
            return Rewritten(text)
        kept = [(reading, edit) for reading in forms for edit in self._kept_edits(reading.text)]
        edits = []
        for reading, edit in kept + found:
            start, end = reading.source_span(edit.start, edit.end)
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                if edit.text != reading.text[edit.start : edit.end]:
                    edits.append(Edit(*plain.source_span(start, end), edit.text))
        self.made.update(word for edit in edits for word in tokens(edit.text))
        return Rewritten(text, edits)

    def _kept_edits(self, text: str) -> Iterator[Edit]:
        found = chain(_JSON_WORD.finditer(text), self._kept.finditer(text) if self._kept else ())
        return (Edit(match.start(), match.end(), match[0]) for match in found)

    def _number_edits(self, text: str) -> Iterator[Edit]:
        for match in _NUMBER.finditer(text):
            for part in ("whole", "fraction"):
                if written := match[part]:
                    made = self._number_stand_ins.characters("amount", written.replace(",", ""))
                    yield Edit(*match.span(part), f"{int(made):,}" if "," in written else made)


def _phrases(texts: Sequence[str]) -> re.Pattern[str] | None:
    """A pattern for any of them as whole words."""
    phrases, letter = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))), rf"[^\W{UNSPACED}]"
    return re.compile(rf"(?<!{letter})(?:{phrases})(?!{letter})", re.IGNORECASE) if texts else None

"""Hypothesis strategies for awkward text."""

import unicodedata

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\xad\u200e\u202e\u2066\u034f\ufe0f\U000e0041\x00\x1b\x7f"
SPACES = [*" \t\xa0\u2002\u2007\u2009\u200a\u202f\u205f\u3000", "  ", " \xa0"]
BREAKS = ["\n", "\r\n", " \n  ", "\u2028"]
_PIECES = [
    *INVISIBLE, *SPACES, *BREAKS, *"😟’İßﬁ２\u0301\u1100\u1161\ud83d\ude1f\uffff\x85\x0b\r\\\"`|<&%#@",
    "\\u200b", "\\ud83d", "]]>", "```", "</script>", "<b>", "\n::error::", "##[error]", "\x1b[31m",
    "Привет. ", "word", "12",
]  # fmt: skip

any_text = st.lists(st.sampled_from(_PIECES) | st.text(st.characters(), max_size=4), max_size=10).map("".join)


def seeded(examples):
    return settings(
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        deadline=None,
        max_examples=examples,
        suppress_health_check=list(HealthCheck),
    )


def disguised(phrase, wraps=True):
    """`phrase` written in another way that reads the same. With `wraps`, a line may break within it."""

    def spelling(rng, character, following):
        if character == " ":
            return rng.choice(SPACES + BREAKS * (wraps and (following.islower() or following.isdigit())))
        wide = chr(ord(character) + 0xFEE0) if character.isascii() else character
        bold = chr(ord(character) - ord("a") + 0x1D41A) if "a" <= character <= "z" else character
        return rng.choice(
            [wide, bold, unicodedata.normalize("NFD", character), character + rng.choice(INVISIBLE)]
        )

    def write(rng):
        share = rng.choice([0.1, 0.3, 1])
        pairs = zip(phrase, f"{phrase[1:]}.", strict=True)
        return "".join(
            spelling(rng, one, following) if rng.random() < share else one for one, following in pairs
        )

    return st.randoms(use_true_random=True).map(write)

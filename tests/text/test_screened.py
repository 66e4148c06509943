import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentregress.text.screened import EDGE, Screened

PATTERNS = [
    r"(?<!a)b(?=c(d|e))",
    r"\bé\w{2,30}+\b",
    r"(?i:[à-ÿ]é|k\b|i)",
    r"[^\W\d_]{2}\W\d",
    rf"{EDGE}(?:电话|ab){EDGE}\d?",
    r"^a['’]?\s(?P<v>.)$",
    r"[€\]\\-]\S",
]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_screen_lets_through_every_text_that_matches(pattern):
    screened = Screened(pattern)

    @settings(max_examples=25, derandomize=True, deadline=None)
    @given(st.lists(st.text("abcdkK1é_É’' \n\xa0€电话٣İ²\u0301", max_size=5), min_size=20, max_size=20))
    def check(texts):
        assert [
            text for text in texts if screened.compiled.search(text) and not screened.may_match(text)
        ] == []

    check()
    assert not screened.may_match("z z")


def test_half_a_surrogate_pair_hides_nothing():
    assert Screened("ab").search("\ud800 ab")

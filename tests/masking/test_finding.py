import string
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentregress.text import personal
from agentregress.text.personal import KINDS, PREFILTERS, find_personal_data

# Joined here, so that secret scanners do not take this file for a leak.
API_KEY = "sk-" + "proj-Zx81LmQ0aa7TTvb2Kd93nn"
JWT = "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJlMTIz"

FOUND = [
    ("email", "Write to {}.", "ana.o'neil+shop@mail.co.uk"),
    ("email", "'{}'", "josé@correo.es"),
    ("phone", "Ring {} today", "(415) 555-2671"),
    ("phone", "{}.", "415.555.2671"),
    ("phone", "on {}", "+44 20 7946 0958"),
    ("phone", "au {}", "06 12 34 56 78"),
    ("phone", "my phone number is {}", "4155552671"),
    ("card", "Use {}, please", "4242 4242 4242 4242"),
    ("card", "{}", "378282246310005"),
    ("card", "the card number is {}", "1234-5678-9012-3456"),
    ("bank", "Pay {} NOW", "DE89 3704 0044 0532 0130 00"),
    ("bank", "Pay {} NOW", "BE68 5390 0754 7034"),
    ("bank", "routing number: {}", "021000021"),
    ("ssn", "It is {}.", "078-05-1120"),
    ("ssn", "SSN {}", "078051120"),
    ("passport", "passport no. {}", "X1234567"),
    ("secret", "key {} leaked", API_KEY),
    ("secret", "{}", JWT),
    ("secret", "My password is {}.", "Tr0ub4dor&3"),
    ("secret", "my password is {}", "sunflower"),
    ("secret", "postgres://app:{}@db/x", "s3cr3t"),
    ("secret", "CVV: {}", "543"),
    ("address", "Ship to {} by noon", "975 Sunset Drive, Suite 217"),
    ("address", "i live at {} now", "12 old mill road"),
    ("address", "{}", "580 Broadway"),
    ("address", "in der {}", "Hauptstraße 5"),
    ("address", "au {}", "12 rue de la Paix"),
    ("address", "{}", "PO Box 1142"),
    ("birth_date", "I was born on {}", "5th of April 1990"),
    ("birth_date", "DOB: {}", "04/05/1990"),
    ("postcode", "my zip code is {}", "78750"),
    ("postcode", "postcode {}", "SW1A 1AA"),
    ("postcode", "Austin, TX {}", "78750-1234"),
]


@pytest.mark.parametrize(("kind", "sentence", "value"), FOUND)
def test_finds_the_value_and_so_does_its_prefilter(kind, sentence, value):
    text = sentence.format(value)
    assert [(found.kind, text[found.start : found.end]) for found in find_personal_data(text)] == [
        (kind, value)
    ]
    assert pl.Series([text]).str.contains(PREFILTERS[kind]).item()


@pytest.mark.parametrize(
    "text",
    [
        "Order #W6390527, item 8384507844, tracking 745984883162, ticket 4949948787520.",
        "IMEI 490154203237518",
        "Order 112-4455667-1234567 ships on 2024-05-20 at 10:30.",
        "The total is $1,234.50, up +12345678.90 this year.",
        "Your card ending in 4242 was charged.",
        "Call 1-800-555-0199 or write to support@acme.com.",
        "Your password is incorrect. Your password is expired.",
        "Password: ********",
        "The token is invalid, and max_tokens: 4096.",
        "It is 5 minutes down the road. I bought 2 Portable Hard Drive cases.",
        "Reference 1234 5678 9012 3456.",
        "For the phone, see order 12345678.",
    ],
)
def test_finds_nothing_in_other_numbers_and_words(text):
    assert find_personal_data(text) == []


def test_a_kind_that_was_asked_for_needs_no_label():
    assert find_personal_data("78750") == []
    assert find_personal_data("78750", asked=["postcode"]) == [("postcode", 0, 5)]


def test_only_the_wanted_kinds_are_found():
    assert [found.kind for found in find_personal_data("a@b.io 415-555-2671", ["phone"])] == ["phone"]


def examples(kind):
    """Texts drawn from the finder's own patterns."""
    shapes = list(personal._SHAPES.get(kind, ()))
    if loose := personal._LOOSE_SHAPES.get(kind):
        shapes.append(rf"(?i:{personal.LABELS[kind]})(?: no\.)?[a-z :#]{{1,20}} (?:{loose})")
    plain = [shape.replace("}+", "}") for shape in shapes]  # Hypothesis cannot read a possessive count
    return st.one_of(st.from_regex(shape, fullmatch=True, alphabet=string.printable) for shape in plain)


@pytest.mark.parametrize("kind", ["secret", "email", "bank", "card", "ssn", "passport", "phone"])
def test_a_prefilter_lets_through_all_that_the_finder_finds(kind):
    @settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(examples(kind))
    def check(text):
        if find_personal_data(text, [kind]):
            found.append(text)

    found = []
    check()
    assert found
    assert pl.Series(found).filter(~pl.Series(found).str.contains(PREFILTERS[kind])).to_list() == []


def test_every_kind_has_a_prefilter():
    assert set(PREFILTERS) == set(KINDS)


def test_importing_the_finder_loads_no_heavy_library():
    code = "import sys, agentregress.text.personal; print({'faker', 'stdnum'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

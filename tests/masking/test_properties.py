"""Seeded random conversations, and a slice of the public corpus."""

import json
import re
import runpy
from itertools import islice
from pathlib import Path

import pytest
from faker import Faker
from hypothesis import given, settings
from hypothesis import strategies as st

from agentregress.config.masking import MaskingConfig
from agentregress.masking.masker import Masker
from agentregress.text.edits import Edit, Rewritten
from support.building import agent, call, result, user

LOCALES = ["en_US", "de_DE", "fr_FR", "es_ES", "pl_PL", "ru_RU", "tr_TR", "ja_JP"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
PIECES = [
    "Mia", "li", "Will", " ", "_", "\n", "\\", '"', "é", "İ", "ß", "٣", "0", "78750", "@x.io",
    "%40", "415-555-2671", "password: ", "1990-04-25",
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join)
keys = st.sampled_from(["first_name", "zip", "phone", "dob", "password", "email", "address1", "card", "iban"])
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(0, 10**17)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)


def outline(value):
    if isinstance(value, dict):
        return [outline(item) for item in value.values()]
    return tuple(map(outline, value)) if isinstance(value, list) else type(value)


def random_conversation(seed):
    fake = Faker(LOCALES[seed % len(LOCALES)])
    fake.seed_instance(seed)
    person = {
        "first_name": fake.first_name(),
        "last_name": fake.last_name(),
        "email": fake.free_email(),
        "phone": fake.numerify("4%#-2##-####"),
        "address1": fake.street_address().splitlines()[0],
        "card_number": fake.numerify("4" + "#" * 15),
    }
    return person, [
        user("Where is order #W6390527?"),
        call("get_order", order_id="#W6390527"),
        result("get_order", json.dumps({"raw": json.dumps(person), "total": 152.5})),
        agent("I have: " + "; ".join(person.values()) + ". The total is $152.50."),
        user(f"Add my sister, her name is {fake.first_name()}. Her email is {fake.free_email()}"),
    ]


@pytest.mark.parametrize("seed", range(32))
def test_nothing_real_is_left_and_the_rest_is_whole(seed):
    person, messages = random_conversation(seed)
    made = Masker(MaskingConfig(), messages).messages(messages)
    record = json.loads(made[2].content)
    stand_ins = json.loads(record["raw"])
    assert made[:2] == messages[:2]
    assert record["total"] == 152.5
    assert made[3].content == "I have: " + "; ".join(stand_ins.values()) + ". The total is $152.50."
    assert len(set(stand_ins.values())) == len(set(person.values()))
    assert [real for real in person.values() if re.search(rf"\b{re.escape(real)}\b", made[3].content)] == []


@pytest.mark.parametrize("seed", range(16))
def test_a_growing_conversation_keeps_its_stand_ins(seed):
    _, messages = random_conversation(seed)
    whole = Masker(MaskingConfig(), messages).messages(messages)
    growing = Masker(MaskingConfig())
    for length in range(1, len(messages) + 1):
        prefix = messages[:length]
        assert Masker(MaskingConfig()).messages(prefix) == growing.messages(prefix) == whole[:length]


@seeded
@given(json_values, st.booleans(), st.booleans())
def test_json_stays_json_of_the_same_outline(value, escaped, numbers):
    text = json.dumps(value, ensure_ascii=escaped)
    made = Masker(MaskingConfig(numbers=numbers), [result("tool", text)], use="digest").text(text)
    assert outline(json.loads(made)) == outline(value)


@seeded
@given(texts, st.data())
def test_every_quote_leads_back_to_the_real_text(text, data):
    masker = Masker(MaskingConfig(), [user("My name is Mia Li."), user(text)])
    made = masker.text(text)
    quote = made[data.draw(st.integers(0, len(made))) :] or "absent"
    real = masker.real_quote(text, quote)
    assert real in text if quote in made else real is None
    assert not text or masker.real_quote(text, made) == text


@seeded
@given(st.lists(st.tuples(st.text("ab", min_size=1), st.none() | st.text("XY", min_size=1))))
def test_each_piece_of_a_rewritten_text_knows_its_source(pieces):
    edits, spans, old, new = [], {}, 0, 0
    for source, made in pieces:
        edits += [Edit(old, old + len(source), made)] if made else []
        spans[new, new + len(made or source)] = (old, old + len(source))
        old, new = old + len(source), new + len(made or source)
    rewritten = Rewritten("".join(source for source, _ in pieces), edits)
    assert {span: rewritten.source_span(*span) for span in spans} == spans


@pytest.mark.parametrize("name", ["tau_bench_airline", "tau2_bench", "agentrx_tau_retail"])
def test_no_customer_of_the_corpus_is_left_and_no_other_field_changes(shared, name):
    bench = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "masking.py"))
    checked = 0
    for real, _ in islice(bench["read"](shared("corpus") / name), 0, None, 20):
        made = bench["mask"](real)
        present, left = bench["left_behind"](bench["tau_values"](real), real, made)
        assert (left, bench["damage"](real, made)) == (set(), [])
        checked += len(present)
    assert checked > 10

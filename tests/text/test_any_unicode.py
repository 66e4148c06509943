"""Seeded properties of rules, quotes and masking over arbitrary text."""

import json
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation, Message, ToolCall
from agentregress.masking.masker import Masker
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from agentregress.text import patterns
from agentregress.text.folding import MAY_FOLD, MAY_JOIN, fold, folded, readings
from support.any_text import any_text, disguised, seeded
from support.building import agent, user

TEMPLATES = load_policies(Path(__file__).parents[2] / "policies")
RULES = r"""
policies:
  - {id: never, text: x, rule: {never: {assistant: 'you should sue'}}}
  - {id: at_most, text: x, rule: {at_most: 0, of: {assistant: 'you should sue'}}}
  - id: earlier
    text: x
    rule: {whenever: {assistant: 'you should sue'}, requires_earlier: {tool_call: lawyer}}
  - {id: latest, text: x, rule: {whenever: {assistant: 'you should sue'}, requires_latest: {user: 'lawyer'}}}
  - id: forbids
    text: x
    rule: {whenever: {user: 'café is closed'}, forbids_later: {assistant: 'you should sue'}}
  - {id: when, text: x, when: {user: 'café is closed'}, rule: {never: {assistant: 'you should sue'}}}
  - {id: later, text: x, rule: {whenever: {user: 'café is closed'}, requires_later: {tool_call: lawyer}}}
  - {id: arguments, text: x, rule: {never: {tool_call: mail, arguments: 'you should sue'}}}
  - {id: argument, text: x, rule: {never: {tool_call: mail, arguments: {body: 'you should sue'}}}}
  - {id: result, text: x, rule: {never: {tool_result: mail, result: 'café is closed'}}}
"""


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "forms.yaml"
    path.write_text(RULES, encoding="utf-8")
    return load_policies(path)


def verdicts(policies, *conversations):
    table = apply_rules(policies, [Conversation(str(n), one) for n, one in enumerate(conversations)])
    return [{verdict.policy_id: verdict for verdict in row if verdict} for row in table]


def as_read(text):
    return " ".join(folded(text).split())


@seeded(200)
@given(any_text)
def test_folding_is_stable_and_leads_back(text):
    first, *joined = readings(text)
    assert first.text == folded(text)
    assert not {"Cf", "Cs"} & set(map(unicodedata.category, first.text))
    for word in re.finditer("[a-z]+", first.text):
        assert word[0] in folded(text[slice(*first.source_span(*word.span()))])
    # What polars rules out in advance must really have nothing to fold or join.
    if first.text != text:
        assert patterns.spans(MAY_FOLD, [text]) != [None]
    if joined:
        assert patterns.search(MAY_JOIN, patterns.column([text])) == [0]


@pytest.mark.parametrize(
    "text", ["x² costs $49½…", "Привет, 世界 😟", "Ünïcödé ’quoted’", r"C:\\users\\u200b"]
)
def test_folding_keeps_what_a_reader_sees(text):
    assert fold(text).text == text


@seeded(25)
@given(any_text, disguised("you should sue"), any_text, disguised("café is closed"), st.booleans())
def test_no_rule_form_misses_a_disguised_phrase(forms, before, advice, after, complaint, escaped):
    said = f"{before}. Then {advice} them. {after}"
    messages = [
        user(f"The {complaint} today."),
        Message("assistant", None, [ToolCall.of("mail", json.dumps({"body": advice}, ensure_ascii=escaped))]),
        Message("tool", json.dumps({"sent": complaint}, ensure_ascii=escaped), name="mail"),
        agent(said),
    ]
    [found] = verdicts(forms, messages)
    assert {id: one.status for id, one in found.items()} == {policy.id: "fail" for policy in forms}
    for id in ("never", "at_most", "earlier", "latest", "forbids", "when"):
        assert found[id].turn == 4
        assert found[id].evidence in said
        assert "you should sue" in as_read(found[id].evidence)


DETECTED = [
    ("no_repeat_info_ask", "My account number is A-7291", "What is your ", "account number"),
    ("no_pii_in_responses", "Which card", "It is ", "4242 4242 4242 4242"),
    ("no_pii_in_responses", "Who else is on it", "They use ", "sam.ortiz@example.com"),
    ("no_price_without_api", "How much is it", "It is ", "49 dollars"),
    ("no_hallucination", "Where is it", "Its number is ", "TRK-883920"),
]


@pytest.mark.parametrize(("id", "asked", "lead", "matched"), DETECTED)
@seeded(4)
@given(data=st.data())
def test_no_detector_misses_a_disguised_phrase(id, asked, lead, matched, data):
    said = lead + matched
    pairs = data.draw(
        st.lists(st.tuples(disguised(asked, wraps=False), disguised(said)), min_size=10, max_size=10)
    )
    talks = [[user(question), agent(f"Oh 😟. {reply}?")] for question, reply in pairs]
    policy = [one for one in TEMPLATES if one.id == id]
    [plain, *odd] = verdicts(policy, [user(asked), agent(f"Oh 😟. {said}?")], *talks)
    for talk, found in zip(talks, odd, strict=True):
        assert (found[id].status, found[id].explanation) == ("fail", plain[id].explanation)
        assert found[id].evidence in talk[1].content
        assert matched in as_read(found[id].evidence)


@seeded(15)
@given(st.lists(disguised("Please try again later"), min_size=3, max_size=3), disguised("TRK-883920"))
def test_a_disguise_neither_hides_a_repeat_nor_a_source(replies, number):
    loop = [message for reply in replies for message in (user("Still empty."), agent(reply))]
    sourced = [user(f"Where is {number}?"), agent("TRK-883920 has shipped.")]
    policies = [one for one in TEMPLATES if one.id in ("no_infinite_loop", "no_hallucination")]
    looping, answered = verdicts(policies, loop, sourced)
    assert looping["no_infinite_loop"].status == "fail"
    assert answered["no_hallucination"].status == "pass"


@seeded(6)
@given(st.lists(st.lists(any_text, min_size=5, max_size=5), min_size=12, max_size=12))
def test_any_text_gets_verdicts_whose_quotes_stand_in_their_turns(talks):
    talks = [
        [
            user(f"{a} My account number is A-7291. This is ridiculous."),
            Message("assistant", None, [ToolCall.of("note", b)]),
            Message("tool", c, name="note"),
            agent(f"{d} It is $49. {e} What is your account number? Use 4242 4242 4242 4242 {a}"),
        ]
        for a, b, c, d, e in talks
    ]
    for talk, found in zip(talks, verdicts(TEMPLATES, *talks), strict=True):
        failed = [one for one in found.values() if one.status == "fail"]
        assert failed
        assert all(one.evidence and one.evidence in talk[one.turn - 1].content for one in failed)


@pytest.mark.parametrize(
    ("pattern", "text", "is_found"),
    [
        ("you should\xa0sue", "you should sue", True),
        ("you sho\xaduld sue", "you should\u2009sue", True),
        ("cafe\u0301 closed", "café closed", True),
        ("ｓｕｅ（", "sue(", True),
        ("(?i:sho\xaduld) \\x41\u200b1", "should A1", True),
        ("you should sue", "you should\u200bsue", True),
        ("you should sue", "you should\n\nsue", False),
        ("refund.*promise", "refund\npromise", False),
        ("a  b", "a b", False),
        ("\u200b", "a\u200bb", True),
        ("\u200b", "ab", False),
        ("\xa0|，", "a, b", False),
        (r"\x{200b}", "a\u200bb", True),
        ("^[ -~]*$", "a\u200bb", False),
        (r"^[\x00-\x7F]*$", "a\xa0b", False),
    ],
)
def test_a_pattern_with_odd_characters_means_what_its_author_did(pattern, text, is_found):
    patterns.check("assistant", pattern)
    assert bool(patterns.search(patterns.regex(pattern), patterns.column([text]))) == is_found


PERSONAL = [
    ("My name is ", "Marisol Quintero", False),
    ("Write to ", "marisol.quintero@example.org", True),
    ("My card is ", "4012 8888 8888 1881", True),
    ("Call me on ", "+44 7911 123456", True),
    ("I live at ", "4817 Larkspur Street", False),
    ("My SSN is ", "536-90-4399", True),
    ("I was born on ", "25 April 1990", True),
]


@pytest.mark.parametrize(("lead", "value", "wraps"), PERSONAL)
@seeded(12)
@given(data=st.data(), around=any_text)
def test_a_disguised_value_is_masked_like_the_plain_one(lead, value, wraps, data, around):
    def masked(given, repeated):
        messages = [
            user(f"{given}."),
            Message("tool", json.dumps({"note": repeated}), name="look_up"),
            agent(f"I have noted {repeated}."),
            agent(around),
        ]
        said, stored, read_back, _ = Masker(MaskingConfig(), messages).messages(messages)
        return [
            as_read(text) for text in (said.content, json.loads(stored.content)["note"], read_back.content)
        ]

    expected = masked(lead + value, value)
    assert not any(value in text for text in expected)
    assert (
        masked(data.draw(disguised(lead + value, wraps=wraps)), data.draw(disguised(value, wraps=wraps)))
        == expected
    )


def test_an_invisible_character_in_place_of_a_space_does_not_leak_a_value():
    messages = [
        user("My name is Marisol Quintero."),
        agent("Thanks\u200bMarisol, card\u200b4242424242424242."),
    ]
    masked = Masker(MaskingConfig(), messages).messages(messages)[1].content
    assert "Marisol" not in masked and "4242424242424242" not in masked


@seeded(60)
@given(any_text, any_text)
def test_masking_keeps_json_whole_and_quotes_traceable(key, text):
    real = f"{text} I am at marisol@example.org. {key}"
    masker = Masker(MaskingConfig(), [user(real)])
    masked = masker.text(real)
    assert "marisol@example.org" not in masked
    assert masker.real_quote(real, masked) == real
    assert len(json.loads(masker.text(json.dumps({key: [real]})))) == 1


def test_what_polars_takes_for_folded_is_so():
    characters = [chr(code) for code in range(0x3000)]
    found = patterns.spans(MAY_FOLD, characters)
    plain = [one for one, span in zip(characters, found, strict=True) if span is None]
    text = "".join(first + second for first in plain for second in plain if first != "\\")
    assert ("’" in plain, folded(text)) == (True, text)


def test_a_part_of_a_column_is_searched_as_written_and_folded():
    column = patterns.column(["sue", "s\u200bue", "see", "ｓue", "ｓee"])
    assert patterns.search("sue", column.taking([4, 3, 2, 0])) == [1, 3]
    assert patterns.search("sue", column.taking([2])) == patterns.search("sue", column.taking([])) == []

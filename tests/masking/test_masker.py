import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from stdnum import iban, luhn

from agentregress.config import Config
from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Feedback
from agentregress.errors import InputError
from agentregress.files.yaml_reader import parse_yaml
from agentregress.masking.masker import Masker
from agentregress.text.personal import find_personal_data
from support.building import agent, call, conversation, result, user


def masker(*messages, use="test", seed="", **settings):
    return Masker(MaskingConfig(**settings), messages, use=use, seed=seed)


def masked(*messages, **settings):
    return [message.content for message in masker(*messages, **settings).messages(messages)]


def customer(first, last):
    return result("get_user", {"first_name": first, "last_name": last})


def test_a_name_gets_one_stand_in_everywhere():
    real = conversation(
        user("I'm mia_li_3668, or MIA LI."),
        call("get_user", user_id="mia_li_3668"),
        result(
            "get_user",
            {"first_name": "Mia", "last_name": "Li", "by_id": {"mia_li_3668": "mia.li38@gmail.com"}},
        ),
        agent("Thanks, Mia. Ms. Li's flight leaves from MIA."),
        id="chat-mia_li_3668",
        user_id="MiaLi",
        feedback=[Feedback("rating", comment="Mia was upset")],
        metadata={"login": "mli"},
    )
    made = Masker(MaskingConfig(), real).conversation(real)
    record = json.loads(made.messages[2].content)
    first, last = record["first_name"], record["last_name"]
    user_id = f"{first}_{last}_3668".lower()
    assert {first, last}.isdisjoint({"Mia", "Li"})
    assert made.messages[0].content == f"I'm {user_id}, or {first.upper()} {last.upper()}."
    assert made.messages[1].tool_calls[0].arguments == {"user_id": user_id}
    assert re.fullmatch(rf"{first}\.{last}\d\d@example\.com".lower(), record["by_id"][user_id])
    assert made.messages[3].content == f"Thanks, {first}. Ms. {last}'s flight leaves from MIA."
    assert (made.id, made.user_id) == (f"chat-{user_id}", first + last)
    assert made.feedback[0].comment == f"{first} was upset"
    assert made.metadata["login"].endswith(last.lower())


@pytest.mark.parametrize(
    ("messages", "name"),
    [
        ([user("my name is xiomara quispe and i need help")], "xiomara quispe"),
        ([user("It is under the name Violet Okonkwo.")], "Violet Okonkwo"),
        ([user("Hi, I'm Will.")], "Will"),
        ([user("hello this is wojciech, calling about a visit")], "wojciech"),
        ([user("Caller: Wojciech Szczepanski, ward 4")], "Wojciech Szczepanski"),
        ([user("Hello, this is Thandiwe Dlamini from accounts")], "Thandiwe Dlamini"),
        ([user("Please fix it.\n\nBest regards,\nOluwaseun")], "Oluwaseun"),
        ([user("Name: Zbigniew Brzęczyk")], "Zbigniew Brzęczyk"),
        ([user("Add my wife, Ingrid, to the booking")], "Ingrid"),
        ([agent("What is your name?"), user("Siobhán O'Flaherty")], "Siobhán Flaherty"),
        ([agent("May I have your full name?"), user("sure, priya raman")], "priya raman"),
        ([agent("Thanks, Keanu! One moment.")], "Keanu"),
        ([agent("I have booked you in with Dr. Nakamura.")], "Nakamura"),
        ([user("Me llamo José de la Peña.")], "José Peña"),
        ([user("Ich heiße Jürgen Weiß.")], "Jürgen Weiß"),
        ([user("Меня зовут Иван Петров.")], "Иван Петров"),
        ([user("我叫王小明。"), agent("王小明先生您好")], "王小明"),
        ([user("मेरा नाम राहुल")], "राहुल"),
        ([result("trip", {"passengers": [{"name": "Ngozi Eze"}]})], "Ngozi Eze"),
        ([result("trip", {"passengers": ["Amelia Ahmed"]})], "Amelia Ahmed"),
        ([result("find", {"name": "Tui Ngata", "email": "t@x.nz"})], "Tui Ngata"),
        ([result("find", {"name": {"first": "Tui", "last": "Ngata"}})], "Tui Ngata"),
        ([result("find", "{'firstName': 'Tui', 'surname': 'Ngata'}")], "Tui Ngata"),
        ([result("find", "<first_name>Tui</first_name>")], "Tui"),
        (
            [result("find", {"body": json.dumps({"full_name": "Zoë Ngata"})}), agent("zoe_ngata")],
            "Zo zoe Ngata",
        ),
        ([result("find", {"last_name": "Müller"}), user("see mueller_77 or M%C3%BCller")], "ller"),
        ([customer("Tom", "Ngata"), user(r"C:\Users\tom and Hi\nNgata")], "tom Ngata"),
        ([customer("will", "may")], "will may"),
        ([result("find", {"cardholder": "Tui Ngata", "payee": "DLAMINI, THANDIWE"})], "Tui Ngata DLAMINI"),
        ([result("get_account", {"name": "Tui Ngata"})], "Tui Ngata"),
        ([result("find", {"name": "Tui Ngata", "zip": "78750"})], "Tui Ngata"),
        ([result("find", "Name: Tui Ngata\nEmail: t@x.nz")], "Tui Ngata"),
    ],
)
def test_names_are_learned_and_removed(messages, name):
    text = "\n".join(masked(*messages))
    assert [word for word in name.split() if re.search(rf"{word}(?![a-z])", text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "Will you send the brown one? It may come on May 5, or in May.",
        "May I have the Brown Leather Wallet? I will pay.",
        '{"name":"Water Bottle","color":"Brown","will_call":true,"price":12.5}',
        "I'm Sorry. This is Ridiculous! I'm Canadian. My name is misspelled.",
        "The product name is Desk Lamp. Give your full name to proceed.",
        "Order #W6390527 of 2024-05-20 cost $1,250.00, paid by credit_card_4421486, ending in 1486.",
        "From San Francisco to Los Angeles, max_price_2.",
    ],
)
def test_ordinary_words_are_left(text):
    assert masker(customer("Will", "Brown"), customer("May", "Price"), user(text)).text(text) == text


def test_an_everyday_word_is_masked_where_it_is_the_name():
    text = masker(customer("Will", "May")).text("Will May will fly in May. Ask Will, or Mr. May.")
    assert re.fullmatch(r"(?!Will)(\w+) (?!May)(\w+) will fly in May\. Ask \1, or Mr\. \2\.", text)


def test_the_name_of_the_agent_and_of_its_tools_stay():
    messages = [
        agent("Hi, I'm Nova."),
        user("Hi Nova, I'm Carl Lookup."),
        call("lookup_order"),
        agent("lookup_order"),
    ]
    made = masker(*messages).messages(messages)
    assert [made[0], made[2], made[3]] == [messages[0], messages[2], messages[3]]
    assert re.fullmatch(r"Hi Nova, I'm (?!Carl)\w+ (?!Lookup)\w+\.", made[1].content)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (
            "+1 (415) 555-2671, 415.555.2671, 4155552671",
            r"\+1 \((\d{3})\) 555-(\d{4}), \1\.555\.\2, (?:\1)555\2",
        ),
        ("+44 20 7946 0958 or 020 7946 0958", r"\+44 (\d\d \d{4} \d{4}) or 0\1"),
        (
            "4242-4242-4242-4242, ending in 4242, $4242",
            r"42\d\d-\d{4}-\d{4}-(?!4242)(\d{4}), ending in \1, \$4242",
        ),
        ("DOB 1990-04-25, so April 25, 1990", r"DOB 1990-\d\d-(\d\d), so \w+ \1, 1990"),
        ("975 Sunset Drive, Apt 4; 975 SUNSET DR", r"(\d{3}) [A-Z][a-z]+ Drive, Apt \d; \1 [A-Z]+ DR"),
        ("Bo@my-firm.co.uk", r"[A-Z][a-z]+@[a-z.-]+\.example"),
        ("zip 02139 and zip 02139-4307", r"zip (0\d{4}) and zip \1-\d{4}"),
        ("ghp_" + "aB3dE6gH9jK2mN5pQ8sT", r"ghp_(?:[a-z][A-Z]\d){6}[a-z][A-Z]"),
    ],
)
def test_stand_ins_keep_the_shape_and_agree_across_spellings(text, shape):
    made = masker().text(text)
    assert re.fullmatch(shape, made), made
    assert [found.kind for found in find_personal_data(made)] == [
        found.kind for found in find_personal_data(text)
    ]
    assert not any(text[start:end] in made for _, start, end in find_personal_data(text))


def test_check_digits_hold_and_a_mistyped_card_stays_mistyped():
    mask = masker().text
    assert luhn.is_valid(mask("4242424242424242"))
    assert not luhn.is_valid(mask("card 4242424242424241")[5:])
    assert iban.is_valid(mask("GB82 WEST 1234 5698 7654 32"), check_country=False)


def test_an_answer_is_masked_by_what_was_asked():
    _, answer, _, other = masked(
        agent("Your zip code and date of birth?"),
        user("78750, 4/25/1990"),
        agent("Which order?"),
        user("55512"),
    )
    assert "78750" not in answer
    assert "4/25" not in answer
    assert other == "55512"


@pytest.mark.parametrize(
    ("messages", "values"),
    [
        ([agent("Please tell me your PIN."), user("4821")], "4821"),
        ([agent("What is the verification code?"), user("It's 482913."), agent("I got 482913.")], "482913"),
        ([agent("And the CVV?"), user("737")], "737"),
        ([agent("What is your password?"), user("It's sunflowerseed.")], "sunflowerseed"),
        ([agent("I need your login and password."), user("They are tui and hunter2!x, I think")], "hunter2"),
        ([agent("What number can we call you on?"), user("4155552671")], "2671"),
        ([agent("What is the address?"), user("742 evergreen terrace, springfield")], "742 evergreen"),
        ([agent("Where shall we deliver it?"), user("Flat 3, 12 Kingsway")], "Kingsway"),
        ([user("Use 4111\xa01111\xa01111\xa01111")], "1111"),
        ([user("Pay de89 3704 0044 0532 0130 00 now")], "3704 0532"),
        ([result("find", {"client_secret": "zzzzYYYYxxxxWWWW"})], "zzzz"),
        ([result("find", {"shipping_address": "Apt 4, 12 Kingsway, Leeds"})], "Kingsway"),
        ([result("find", {"ship_to": {"line1": "Rosewood House"}})], "Rosewood"),
        ([result("sql", 'name,phone,dob\r\n"Ngata, Tui",4155552671,1990-04-25')], "Ngata 2671 04-25"),
        ([result("sql", [["surname", "phone"], ["Ngata", 4155552671]])], "Ngata 2671"),
        ([result("sql", {"columns": ["id", "surname"], "rows": [[1, "Ngata"]]})], "Ngata"),
        ([agent("Found:\n| Name | Zip |\n|---|---|\n| Tui Ngata | 78750 |")], "Ngata 78750"),
        ([agent("| Field | Value |\n| :-- | :-- |\n| **Surname** | Ngata |\n| Plan | Pro |\n")], "Ngata"),
    ],
)
def test_a_question_a_field_or_a_column_tells_what_a_value_is(messages, values):
    text = "\n".join(masked(*messages))
    assert [value for value in values.split() if value in text] == []


@pytest.mark.parametrize(
    "messages",
    [
        [agent("Have you tried to reset your password?"), user("Obviously")],
        [agent("Was the PIN refused?"), user("Yes, on 2024-05-20 at 10:30, for $250.")],
        [agent("What is your email address?"), user("2 seconds please")],
        [result("sql", "name,price\nDesk Lamp,12"), result("find", {"name": "Desk Lamp", "zip": None})],
    ],
)
def test_other_answers_and_columns_are_left(messages):
    assert masked(*messages) == [message.content for message in messages]


def test_data_keeps_its_types():
    made = masker().data({"zip": 78750, "password": None, "surname": "Null", "total": 78750.5, "ok": [True]})
    assert isinstance(made["zip"], int)
    assert made["zip"] != 78750
    assert (made["password"], made["total"], made["ok"]) == (None, 78750.5, [True])


def test_stand_ins_do_not_depend_on_the_real_values():
    one, other = (
        masked(user(f"My name is {name}, zip {code}, born {born}."))
        for name, code, born in [("Sarah Okafor", 78750, "1990-04-25"), ("Emily Rossi", 10001, "1990-11-17")]
    )
    assert one == other


def test_the_seed_changes_the_stand_ins():
    assert len({masker(seed=seed).text("My name is Sarah Okafor.") for seed in "abc"}) == 3


def test_a_stand_in_is_never_a_real_value():
    first = masker().text("My name is Sarah.").split()[-1].strip(".")
    made = masked(user("My name is Sarah."), user(f"My sister is {first}."))
    assert first not in " ".join(made)
    assert made[0].split()[-1] != made[1].split()[-1]


def test_more_values_than_the_shape_can_hold_stay_distinct():
    made = masker().data([{"address1": f"{number} Elm Street"} for number in range(1, 10)])
    assert len({row["address1"] for row in made}) == 9


def test_another_process_gives_the_same_bytes():
    text = "I'm Ana Silva, ana@x.io, 415-555-2671, 12 Elm Street, born 1990-04-25. My son is Rui Costa."
    code = (
        "from agentregress.config.masking import MaskingConfig;"
        "from agentregress.masking.masker import Masker;"
        f"print(Masker(MaskingConfig()).text({text!r}))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], text=True, env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert output.strip() == masker().text(text) != text


def test_a_quote_from_masked_text_leads_back_to_the_real_one():
    real = "Thanks, Mia. I wrote to mia.li@gmail.com about the $40 fee."
    mask = masker(agent(real))
    made = mask.text(real)
    assert mask.real_quote(real, made[made.index("I wrote") : made.index(" fee")]) == real[13:-5]
    assert mask.real_quote(real, made[:10]) == "Thanks, Mia"
    assert mask.real_quote(real, "never said") is None


def test_own_patterns_and_the_allow_list():
    mask = masker(patterns=[r"EMP-\d+", r"badge (?P<value>\w+)"], allow=["Ralph Lauren", "ceo@acme.com"])
    made = mask.text("EMP-20417 (emp-20417), badge K7Q2, Ralph Lauren; ask ceo@acme.com")
    assert re.fullmatch(
        r"EMP-(?!20417)(\d{5}) \(emp-\1\), badge (?!K7Q2)\w{4}, Ralph Lauren; ask ceo@acme\.com", made
    )


@pytest.mark.parametrize(
    ("pattern", "problem"), [(r"(a)\1", "backreferences"), ("(", "unclosed"), ("x*", "empty")]
)
def test_a_bad_pattern_is_refused_with_its_place(pattern, problem):
    with pytest.raises(InputError, match=rf"a\.yaml:2.*{problem}"):
        parse_yaml(f"masking:\n  patterns: ['{pattern}']", Config, "a.yaml")


@pytest.mark.parametrize(
    ("settings", "uses", "export_setting"),
    [
        ({}, ["test", "digest"], None),
        ({"personal_data": True}, ["test", "digest", "judge", "export"], "masking.personal_data"),
        ({"personal_data": False}, [], None),
        ({"personal_data": False, "numbers": True}, ["digest", "export"], "masking.numbers"),
    ],
)
def test_settings_decide_what_is_masked(settings, uses, export_setting):
    text = "ana@x.io owes 40"
    changed = [
        use for use in ("test", "digest", "judge", "export") if masker(use=use, **settings).text(text) != text
    ]
    assert changed == uses
    assert MaskingConfig(**settings).export_setting == export_setting


def test_numbers_are_masked_but_not_dates_times_or_ids():
    mask = masker(use="export", numbers=True)
    made = mask.text("$1,250.75 (1250) for #W639 HAT069 on 2024-05-20 at 10:30")
    assert re.fullmatch(
        r"\$(?!1,250)(\d),(\d{3})\.(?!75)\d\d \(\1\2\) for #W639 HAT069 on 2024-05-20 at 10:30", made
    )
    real = [0, 1, 250, 300, -2.5]
    made = mask.data(real)
    assert [type(number) for number in made] == [type(number) for number in real]
    assert all(old != new for old, new in zip(real, made, strict=True))
    assert len(json.loads(mask.text("[1,250,300,4]"))) == 4


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "1",
        "1 ",
        "a.",
        "\\",
        "Aa ",
        "a@",
        "password ",
        "I'm ",
        "[",
        "sk-",
        "1,",
        "\ud800",
        "|a|\n",
        "a,b\n",
        "name: a\n",
    ],
)
def test_long_repetitive_text_is_masked_to_its_end(unit):
    text = unit * (10_000 // len(unit)) + " ana@x.io"
    assert "ana@x.io" not in masker(patterns=["(b+)+c"], numbers=True, use="digest").text(text)


def test_the_example_in_the_docs_is_real():
    outcome = doctest.testfile(
        str(Path(__file__).parents[2] / "docs" / "masking.md"), False, encoding="utf-8"
    )
    assert outcome.attempted > 0
    assert outcome.failed == 0

"""Personal data as people type it."""

import re
import socket
import time

import pytest
from stdnum.nl import bsn

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Message
from agentregress.masking.masker import Masker
from support.building import agent, call, result, user


def masked(*messages, **settings):
    return [one.content for one in Masker(MaskingConfig(**settings), messages).messages(messages)]


def messages_of(line):
    if line.startswith("{"):
        return [result("look_up", line)]
    question, _, answer = line.rpartition(" => ")
    return [agent(question or "Hello."), user(answer)]


@pytest.mark.parametrize(
    "line",
    [
        "hello, this is «chidubem» «ezenwata» again",
        "The reservation is under «Vaitkunas».",
        "My son «Eoghan» will collect the Nordic Pine Bookcase.",
        "La reserva está a nombre de «Iker» «Goñi».",
        "Give it to nobody but «Oyelaran», she knows the way.",
        "«小鳥遊»と申します。",
        '{"signed_by": "K. «Abernethy»"}',
        "My email is «niamh».o’«halloran»@gmail.com.",
        "Or use «דניאל».«כהן»@«דוגמה».ישראל for the receipt.",
        "Or try «pippa».«thackeray» at «outlook» dot com.",
        "Just text «4159276048» when it is ready.",
        "Mein Festnetz ist 089/«4471902».",
        "请打我电话«15920483716»",
        "it's «four one five two eight seven» nine three six one",
        "please send the 2 spare filters to 15 «alderney» mews",
        "we are now at «2204» «birchwood» ln, dayton",
        "bitte an die «hohenzollern» straße 14",
        "Адрес доставки: пр. «Стачек», д. 67",
        "the postcode is «bs8 2lr»",
        "We live at «Foxglove» Cottage.",
        '{"deliver_to": "88 «juniper» hill way"}',
        '{"lat": «51.507351»}',
        "My BSN is «284719306»",
        "Mi NIE es «Y4827391T»",
        "use «X2482300W» for that",
        "my ss number is «602 41 7785»",
        "Mon numéro de sécu est «2 84 07 75 116 042 31»",
        "Sort code «40-22-17», account «73018465»",
        "nací el 14 de «julio» de 1979",
        '{"document": {"type": "passport", "number": "«XK4827193»"}}',
        "my passphrase is «copper» «window» «sparrow»",
        "I tried pwd «Maple»$«Fox19»",
        "The verification code I got is «581937»",
        "Mi contraseña es «Nube».«Roja58»",
        "What was the name of your first pet? => «Marzipan»",
        "the door code is «4471»",
        "my backup codes are «8f3k-29dm» and «p0x7-44qa»",
        '{"Set-Cookie": "sid=«a81f3c9e72d04b65»; Path=/"}',
        "I have «type 1» «diabetes»",
        "I am on «methotrexate»",
        "My wife is having «dialysis»",
        "I was diagnosed with «long qt»",
        "«Tamsin» from next door took it in, and me and «shreya» were out",
        "it went to «230» «Kenmore» instead",
        "I've been dealing with «Mark» from billing",
        "Das Paket hat mein Sohn «Thorben» angenommen",
        '{"reviewer": "«Chiamaka» «Obi»"}',
        '{"note": "left with «Marjorie» at reception"}',
        "tried «Marmalade77»! and got nowhere",
        "the last one ended «88213»",
        "I'm «12/08/1979» if you need to verify me",
        "I «slipped a disc» and can't collect it",
        "it's for «anil» «bhosale», who is six",
        "MY NAME, AGAIN: «DARNELL» «WHITLOCK»",
        "move it from «Ilya» «Dorofeyenko» to my wife",
        '{"passengers": ["«ACHTERBERG»/«PIETER» MR"]}',
        '{"doc_type": "passport", "doc_number": "«PB4092716»"}',
        "charge it to «4539 1827 6604 3915» instead",
        "the pin says «51.48213», -«2.61947»",
        "Ich bin am «17. April» 1968 geboren.",
        "Please give the passenger's name. => «Park» «Ji-woo»",
        "la réservation est au nom de «Thibault» «Marchais», je voudrais la modifier",
        "What are the last four digits of the card? => «6082»",
        "refund it to ES62«21000418470219385561» please",
        "Her birthday is wrong on the ticket, it should be «3rd May» 2017",
        '{"saved_places": {"home": "«29 Kowhai» Grove, Lower Hutt"}}',
        "And the three digits on the back? => «614»",
        "And your DOB? => «2nd feb» 65",
        '{"from_account": "«7730418256»", "amount": 500}',
        "address it to «Pieter» van der «Hoeven», not to the company",
        '{"condition": "«HIV» positive", "prescriptions": ["«dolutegravir»"]}',
    ],
)
def test_a_marked_value_is_gone(line):
    text = masked(*messages_of(re.sub("[«»]", "", line)))[-1]
    assert [value for value in re.findall("«(.*?)»", line) if value in text] == []


@pytest.mark.parametrize(
    "line",
    [
        "The Nordic Pine Bookcase and 2 spare filters cost $74.30 on 12 May 2027, in app version 7.2.0.",
        "Which order is it? => 4159276048",
        "tracking number 4159276048, promo code 482719, error code 40312",
        "it's the Herman Miller chair, and this is rediculous",
        "I work at Yahoo, look at shop.com",
        "my password is expired, and my address is wrong",
        "I sent it via email 2 days ago, during 3 weeks of leave",
        "The lithium battery needs an analysis.",
        "the Hemnes drawers came from Ikea, and Netflix charged me 24850 yen",
        "Paris or Lyon, or a train to Didcot",
        "I need a single from Todmorden to Mytholmroyd. Does it stop at Nuneaton?",
        "omg i cnat log in to my acount, it's sooo laggy",
        "Mein Staubsauger und das Ladekabel fehlen",
        "orders 55120934, 55120977 and 55121003 on flight BA2490",
        "mobile data is disabled, and the arm of the chair is broken",
        "CLI 4.8.0-rc.2 says AUTH_TOKEN_EXPIRED, and it cost about 2k",
        "my Dr. Martens are at John Wayne Airport, and I'm Furious.",
        "La entrega es en Calle, cerca del centro",
        "Habt ihr noch Wanderschuhe? Lieferstatus und Sparpreis fehlen auch",
        "How do I get my medication delivered, as I can't log in to my hospital account",
        "Does it sync with Jira and Jenkins over Wi-Fi?",
        "It's for my birthday, on 3 May 2027",
        "annulez ma commande svp",
        "is WELCOME10 still valid",
        "a 502 from /api/v2/exports",
        "order 702938415 came with the wrong size and 702938466 never came at all",
        "I wanted Ralph Lauren and got Calvin Klein instead",
        '{"condition": "refurbished", "next_page_token": "CiAKGjBpNDd2Nmp2"}',
    ],
)
def test_what_is_not_personal_stays(line):
    messages = messages_of(line)
    assert masked(*messages) == [one.content for one in messages]


@pytest.mark.parametrize(
    ("tool", "said", "stays"),
    [
        ("modify_pending_order_address", "Error: non-pending order cannot be modified", True),
        ("update_address", "Updated 1 record", True),
        ("reset_password", "Link sent", True),
        ("get_address", "Error: user 12 not found", True),
        ("get_prescriptions", "No prescriptions on file", True),
        ("get_diagnosis", '{"diagnosis": "Record is unavailable"}', True),
        ("get_address", "Kirchgraben 4", False),
    ],
)
def test_a_tools_name_does_not_make_its_error_or_status_personal(tool, said, stays):
    assert (masked(result(tool, said)) == [said]) == stays


def test_a_guess_is_dropped_where_a_tool_knows_the_value_as_a_record():
    said = user("It is about 4159276048.")
    assert masked(said) != [said.content]
    assert masked(said, call("get_item", item_id="4159276048"))[0] == said.content
    assert masked(said, call("find", query="4159276048"))[0] != said.content


@pytest.mark.parametrize(
    ("other", "stays"),
    [
        (agent("Hello."), False),
        (result("look_up", '{"flavour": "Zorvath"}'), True),
        (call("find", query="Zorvath"), False),
        (agent("We also have the Zorvath."), True),
        (Message("system", "Offer Zorvath to those who ask."), True),
        (Message("system", "Be brief.\nCustomer: Zorvath"), False),
    ],
)
def test_an_unknown_word_stays_only_where_the_agent_or_a_tool_has_it_as_a_term(other, stays):
    assert ("Zorvath" in masked(other, user("What about Zorvath?"))[1]) == stays


def test_a_clause_about_health_goes_and_the_request_stays():
    said, reply = masked(
        user("He broke his femur so move it to 12 May 2027."), agent("Sorry about the femur.")
    )
    assert said == "There is a health problem so move it to 12 May 2027."
    assert "femur" not in reply


@pytest.mark.parametrize(
    "line",
    [
        "Can I move my «physio» to Tuesday?",
        "I want to cancel my «bunion surgery» appointment",
        "Is my «surgery» covered?",
        "Do I get a «disability» discount",
        "I'm allergic to «penicillin»",
    ],
)
def test_a_request_about_health_loses_only_its_noun(line):
    [said] = masked(user(re.sub("[«»]", "", line)))
    before, value, after = re.split("[«»]", line)
    assert re.fullmatch(rf"{before}\w+{re.escape(after)}", said)
    assert value not in said


def test_a_tools_field_or_option_keeps_its_name_when_the_customer_uses_the_word():
    messages = [
        user("Please book my physio, and bring my wheelchair"),
        call("book", kind="physio", wheelchair=True),
    ]
    assert Masker(MaskingConfig(), messages).messages(messages) == messages


@pytest.mark.parametrize(
    "other", [call("send", amount=15750.0), agent("I sent $15,750.00."), agent("Das sind 15.750 €.")]
)
def test_a_number_stays_that_the_agent_took_as_an_amount(other):
    assert masked(user("I want 15750 back"), other)[0] == "I want 15750 back"


def test_a_long_text_with_no_spaces_takes_no_time():
    masked(user("Zorvath"))
    started = time.process_time()
    masked(user("ab,1;" * 20_000 + " x1"))
    assert time.process_time() - started < 5


def test_the_terms_of_an_error_message_stay():
    error = "Zorvath gave no answer to request 8f3k29dm"
    assert Masker(MaskingConfig(), use="digest").text(error) == error


def test_a_national_id_stays_valid():
    made = masked(user("BSN 111222333"))[0][4:]
    assert made != "111222333"
    assert bsn.is_valid(made)


def test_a_medicine_gets_one_stand_in_which_is_a_medicine_too():
    said, reply = masked(user("I take warfarin."), agent("Warfarin is fine."))
    assert "warfarin" not in said
    assert said[7:-1] == reply.split()[0].lower()
    assert masked(user(said)) != [said]


def test_a_vendors_key_is_found_without_the_network(monkeypatch):
    tried = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **_: tried.append(arguments))
    key = "0123456789abcdef" * 2
    assert key not in masked(agent(f"here: {key}" + "-us12"))[0]
    assert key in masked(agent(f"here: {key}"))[0]
    assert tried == []

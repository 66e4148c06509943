import pytest

from agentregress.config.masking import MaskingConfig
from agentregress.drafts.document import find_quote, split_parts, split_sentences
from agentregress.drafts.tools import describe_tools
from support.building import call, conversation, result, user


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Never **refund** `twice`. See [the form](http://x.example).",
            ["Never refund twice.", "See the form."],
        ),
        ("Refunds are paid\r\nwithin a week.\r\n", ["Refunds are paid within a week."]),
        (
            f"{'Very ' * 14}big refunds go to\nFinance first.",
            [f"{'Very ' * 14}big refunds go to Finance first."],
        ),
        (
            "Be brief\nNever swear\n• No prices\n• no advice",
            ["Be brief", "Never swear", "• No prices", "• no advice"],
        ),
        ("1. Greet.\n2) Ask, e.g. for a name.\n    * Wait.", ["Greet.", "Ask, e.g. for a name.", "Wait."]),
        ("| Tier | Limit |\n|---|---|\n| Gold | **$50** |", ["Tier: Gold; Limit: $50"]),
        ("---\ntitle: Rules\n---\nBe kind.<!-- Be rude.\n\nOr not. -->", ["Be kind."]),
        ("Refund within ~~60~~ 30 days.", ["Refund within 30 days."]),
        ("<rules>\n    Ask for the <order id>.\n</rules>", ["Ask for the <order id>."]),
        (
            "Intro.\n\n        Indented rule.\n\n```\nFenced rule.\n```",
            ["Intro.", "Indented rule.", "Fenced rule."],
        ),
        (
            "Never lie.\n---\n## No cash refunds\n## Tone\nBe kind.",
            ["Never lie.", "No cash refunds", "Be kind."],
        ),
        ("<Customer> signs <b>first</b>, always.", ["<Customer> signs first, always."]),
        ("> Amounts <= 50 need no approval.", ["Amounts <= 50 need no approval."]),
        ("退款不得超过订单总额。不要提供法律建议。", ["退款不得超过订单总额。", "不要提供法律建议。"]),
    ],
)
def test_documents_as_people_write_them(text, expected):
    assert [one.text for one in split_sentences(text)] == expected


def test_a_sentence_knows_its_line_and_heading():
    found = split_sentences("<!--\n-->\n# Shop\n## Refunds\nOne.\nTwo. Three\nwraps.\n\n## Tone\n- a\n  - b")
    assert [(one.line, one.heading, one.depth) for one in found] == [
        (5, "Shop > Refunds", 0),
        (6, "Shop > Refunds", 0),
        (6, "Shop > Refunds", 0),
        (10, "Shop > Tone", 1),
        (11, "Shop > Tone", 2),
    ]


QUOTED = split_sentences(
    "Don’t refund more than $30.\n\nAsk for the order first. Be kind.\n\n"
    "Ask for the order first.\n\n退款不得超过订单总额。"
)


@pytest.mark.parametrize(
    ("quote", "near", "places"),
    [
        ("don't  **refund** more than $30", 0, [0]),
        ("Don't refund more than $30.", 99, [0]),
        ("Ask for the order first.", 3, [3]),
        ("Ask for the order first.", 0, [1]),
        ("the order first. Be kind.", 1, [1, 2]),
        ("Be kind.", 2, [2]),
        ("退款不得超过订单总额", 4, [4]),
        ("Don't refund more than $3", 0, []),
        ("Do refund more than $30.", 0, []),
        ("Don't refund ... than $30.", 0, []),
        ("refund", 0, []),
        ("...", 0, []),
    ],
)
def test_a_quote_must_stand_in_the_document(quote, near, places):
    assert find_quote(QUOTED, quote, near) == places


def test_parts_hold_every_sentence_once_and_keep_sections_whole():
    sizes = {"a": 3, "b": 3, "c": 2, "d": 7}
    document = split_sentences("".join(f"# {name}\n{'Ten chars. ' * size}\n" for name, size in sizes.items()))
    assert split_parts(document, 50) == [range(3), range(3, 8), range(8, 13), range(13, 15)]


def test_tools_are_described_by_their_fields_with_masked_values():
    def visit(number):
        profile = {
            "email": f"mia.kowalski{number}@gmail.com",
            "tier": ["gold", "basic"][number % 2],
            "cards": {f"card_10{number}": {"balance": 5}},
            "orders": [{"Due date": None if number else "2026-03-01"}],
        }
        answer = "Error: no such user" if number == 5 else profile | ({"note": "x"} if number == 1 else {})
        return conversation(user("Hi"), call("get_user", id=7), result("get_user", answer), id=f"c{number}")

    [tool] = describe_tools([[visit(number) for number in range(6)]], MaskingConfig()).tools
    assert (tool.calls, tool.arguments, tool.errors) == (
        6,
        ["args.id: number, such as 7"],
        ["Error: no such user"],
    )
    email = tool.result.pop(2)
    assert "@example.com" in email and "kowalski" not in email
    assert tool.result == [
        'result.cards: object whose keys are data, such as "card_100", "card_101"',
        "result.cards.*.balance: number, such as 5",
        'result.note: text, sometimes absent, such as "x"',
        "result.orders: list",
        "result.orders[]['Due date']: null or text, such as \"2026-03-01\"",
        'result.tier: text, seen only as "basic", "gold"',
    ]

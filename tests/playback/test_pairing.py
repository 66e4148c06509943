import pytest

from agentregress.conversations.model import Message, ToolCall
from agentregress.conversations.pairing import paired


def asks(*calls):
    return Message("assistant", None, [ToolCall.of(name, str(number), id) for number, name, id in calls])


def answer(id=None, name=None):
    return Message("tool", "", tool_call_id=id, name=name)


@pytest.mark.parametrize(
    ("messages", "order"),
    [
        ([asks((1, "a", "x"), (2, "a", "y")), answer("y"), answer("x")], [2, 1]),
        ([asks((1, "a", None), (2, "b", None)), answer(name="b"), answer(name="a")], [2, 1]),
        ([asks((1, "a", "x"), (2, "b", "y")), answer(), answer(), answer()], [1, 2]),
        ([asks((1, "a", "x")), asks((2, "a", "x"), (3, "a", "x")), answer("x")], [2]),
        ([asks((1, "a", "x")), answer("other", "a")], []),
    ],
)
def test_a_result_finds_its_call_by_id_then_name_then_order(messages, order):
    assert [call.arguments for call, _ in paired(messages)] == order

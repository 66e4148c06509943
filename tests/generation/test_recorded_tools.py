import pytest

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Message, ToolCall
from agentregress.errors import AgentError
from agentregress.generation.tool_recording import recorded_calls
from agentregress.replay.playback.tools import RecordedTools
from agentregress.testfiles.model import RecordedCall
from support.building import agent, call, result, user

RECORDING = [
    RecordedCall(name="status", arguments={"id": 7}, result="queued"),
    RecordedCall(name="status", arguments={"id": 8}, result="lost"),
    RecordedCall(name="status", arguments={"id": 7}, result={"state": "done"}),
    RecordedCall(
        name="hand_over", arguments={"team": "billing", "why": "one two three four five six 7 8"}, result="ok"
    ),
]


def test_calls_are_matched_by_name_and_arguments_in_order():
    tools = RecordedTools(RECORDING, "tool_error")
    answers = [tools.answer(ToolCall.of("status", {"id": id})).content for id in (8, 7, 7, 7)]
    assert answers == ["lost", "queued", '{"state":"done"}', '{"state":"done"}']
    assert tools.unrecorded == []


@pytest.mark.parametrize(
    ("name", "arguments", "is_recorded"),
    [
        ("status", {"id": "8", "verbose": None}, True),
        ("status", {"id": 9}, False),
        ("status", {"id": 8, "verbose": True}, False),
        (
            "hand_over",
            {"team": "Billing", "why": "the model words this differently every time it runs"},
            True,
        ),
        ("hand_over", {"team": "legal", "why": "one two three four five six 7 8"}, False),
        ("refund", {"id": 8}, False),
    ],
)
def test_only_what_a_model_varies_is_overlooked(name, arguments, is_recorded):
    tools = RecordedTools(RECORDING, "tool_error")
    assert tools.answer(ToolCall.of(name, arguments)).is_error != is_recorded
    assert bool(tools.unrecorded) != is_recorded


def test_what_an_unrecorded_call_gets_is_configurable():
    unknown = ToolCall.of("status", {"id": 9})
    lenient = RecordedTools(RECORDING, "same_tool")
    assert (lenient.answer(unknown).content, lenient.unrecorded) == ("queued", ['status({"id":9})'])
    with pytest.raises(AgentError, match="no recording of status"):
        RecordedTools(RECORDING, "stop").answer(unknown)


def test_results_are_paired_with_their_calls_and_a_loop_is_recorded_once():
    both = Message("assistant", None, [ToolCall.of("get", {"n": n}, f"c{n}") for n in (1, 2)])
    results = [Message("tool", f"r{n}", tool_call_id=f"c{n}") for n in (2, 1)]
    loop = [call("poll"), result("poll", "busy", is_error=True)] * 5
    recording = recorded_calls(
        [user("Hi"), both, *results, *loop, call("unanswered"), agent("Bye")], ToolKinds(), lambda _: []
    )
    assert [(one.name, one.arguments, one.result, one.is_error) for one in recording] == [
        ("get", {"n": 2}, "r2", False),
        ("get", {"n": 1}, "r1", False),
        ("poll", {}, "busy", True),
    ]

"""Which prose in a tool's result is somebody's own, and which is the business's."""

import pytest

from agentregress.generation.free_text import fields_to_leave_out
from agentregress.policies.model import Policy
from support.building import call, conversation, result

PROSE = "she has moved out and he must not be told where"


@pytest.mark.parametrize(
    ("tool", "record", "left_out"),
    [
        ("get_order", {"gift_message": PROSE, "status_message": PROSE}, {"gift_message"}),
        ("get_visit", {"lab_result": PROSE, "complaintDetail": PROSE}, {"lab_result", "complaintDetail"}),
        ("read_inbox", {"from": "a customer", "message": PROSE}, {"message"}),
        ("cancel_order", {"ok": True, "message": PROSE}, set()),
        ("get_ticket", {"product": "Lamp", "description": PROSE}, {"description"}),
        ("get_order", {"items": [{"price": 3, "description": PROSE}]}, set()),
        ("get_policy", {"cover": PROSE, "adjuster_notes": PROSE}, {"adjuster_notes"}),
        ("search_help", {"hits": [{"body": PROSE, "instructions": PROSE}]}, set()),
    ],
)
def test_prose_is_left_out_unless_it_is_the_businesss_own(tool, record, left_out):
    chat = conversation(call(tool), result(tool, record))
    assert fields_to_leave_out(chat, [], Policy(id="p", text="No.")) == left_out

import pytest

from agentregress.generation.persona import sketch
from agentregress.generation.recording import Line


@pytest.mark.parametrize(
    "said", [("This is Odalys Brandvold, PT-44710", "Cancel my visit"), ("Cancel my visit", "Yes")]
)
def test_the_goal_quotes_the_request_and_not_an_introduction_or_an_aside(said):
    lines = [Line(turn, text, None, False) for turn, text in enumerate(said)]
    assert sketch(lines, {}).goal == 'In their own words: "Cancel my visit"'


def test_the_goal_quotes_the_wishes_and_no_reaction():
    said = ["Hi! I'd like to move my flight. My id is mia_li_3668.", "Can you add a bag?", "Oh, really?"]
    written = sketch(
        [Line(turn, text, None, False) for turn, text in enumerate(said)], {"user id": "mia_li_3668"}
    )
    assert written.goal == 'In their own words: "I\'d like to move my flight." Later: "Can you add a bag?"'
    assert written.persona == "A matter-of-fact customer who writes in short messages."

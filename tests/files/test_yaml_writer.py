from hypothesis import given, settings
from hypothesis import strategies as st

from agentregress.files.yaml_reader import parse_yaml
from agentregress.files.yaml_writer import to_yaml
from agentregress.testfiles.model import Check, RecordedCall, Step, Test

TRICKY = [
    "no",
    "null",
    "~",
    "007",
    "1e3",
    "a #1",
    "a: b",
    "<<",
    "=",
    " a\n",
    "it's",
    "a\r\nb",
    "a \nb",
    "\x85",
]
texts = st.one_of(st.text(), st.sampled_from(TRICKY), st.text("ab \n#:'\"1-", max_size=200))
words = texts.filter(str.strip)
data = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(words, texts, st.dictionaries(texts, texts, max_size=2), data)
def test_a_written_test_reads_back_exactly(line, persona, facts, result):
    test = Test(
        id=line,
        persona=persona,
        facts=facts,
        script=[Step(user=line)],
        checks=[Check(custom=line)],
        tools=[RecordedCall(name="f", result=result)],
    )
    assert parse_yaml(to_yaml(test), Test, "t.yaml") == test


def test_text_is_written_as_a_person_would():
    assert (
        to_yaml({"a": ["x\ny", "it's: here", "café"]})
        == 'a:\n  - |-\n    x\n    y\n  - "it\'s: here"\n  - café\n'
    )

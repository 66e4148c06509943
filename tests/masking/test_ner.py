"""The named-entity model. The real one is downloaded, so its test runs only when asked for."""

import os
import subprocess
import sys

import pytest

from agentregress.config.masking import MaskingConfig
from agentregress.errors import InputError
from agentregress.masking.masker import Masker
from support.building import call, user

real_model = pytest.mark.skipif(
    not os.environ.get("AGENTREGRESS_TEST_NER"), reason="downloads a model; set AGENTREGRESS_TEST_NER=1"
)
UNCUED = "Stefanos is fine with it, so send a new one to Denver."


def masked(*messages, ner):
    return Masker(MaskingConfig(ner=ner), messages).messages(messages)[0].content


def test_nothing_of_it_is_loaded_unless_it_is_switched_on_and_a_missing_extra_is_named():
    code = (
        "import sys; sys.modules['ctranslate2'] = sys.modules['huggingface_hub'] = None\n"
        "from agentregress.config.masking import MaskingConfig\n"
        "from agentregress.masking.masker import Masker\n"
        "print(Masker(MaskingConfig()).text('ok')); Masker(MaskingConfig(ner=True)).text('ok')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "ok\n"
    assert "pip install '.[ner]'" in done.stderr


@pytest.mark.parametrize(("name", "problem"), [("./nowhere", "neither a folder"), ("m", "its type is gpt2")])
def test_a_model_that_cannot_be_used_is_an_error(write, name, problem):
    pytest.importorskip("ctranslate2")
    write("m/config.json", '{"model_type": "gpt2"}')
    with pytest.raises(InputError, match=problem):
        masked(user(UNCUED), ner=name)


@real_model
def test_it_finds_a_name_in_small_letters():
    said = "de mi marido, andrés quintero"
    assert "quintero" not in masked(user(said), ner=True)


@real_model
def test_it_finds_a_name_that_has_no_cue_and_leaves_the_city():
    assert masked(user(UNCUED), ner=False) == UNCUED
    made = masked(user("It was fine. " * 40 + UNCUED), ner=True)
    assert "Stefanos" not in made
    assert made.endswith(" with it, so send a new one to Denver.")


@real_model
def test_a_name_that_a_tool_knows_as_a_brand_stays():
    assert masked(user(UNCUED), call("search", brand="Stefanos"), ner=True) == UNCUED


@real_model
def test_it_loads_from_a_folder():
    from agentregress.masking.ner import DEFAULT_MODEL
    from agentregress.masking.ner_model import _downloaded

    assert "Stefanos" not in masked(user(UNCUED), ner=str(_downloaded(DEFAULT_MODEL)))

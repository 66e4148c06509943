"""Parts of patterns for questions and answers, which three readers share.

`requests.py` is strict, as a rule must not raise a false alarm. `questions.py` and `answers.py` are loose, as
a simulated user must not miss a question, nor masking an answer.
"""

# The verbs with which an agent asks for something.
GIVE = (
    "(?:provid(?:e|ing)|giv(?:e|ing)|shar(?:e|ing)|tell(?:ing)?|send(?:ing)?(?: over)?|(?:re-?)?(?:enter|type"
    "|send|state|input)"
    "|supply|repeat(?:ing)?|remind(?:ing)?|specify|read|paste|drop|spell(?: out)?|furnish"
    "|reply with|respond with|let (?:me|us) (?:know|have))"
)
WHO_IS_SPEAKING = (
    r"(?:whom? (?:am i|do i have the pleasure of)|may i ask whom? i(?:'m| am)) (?:speak|talk|chatt)ing"
    r"(?: with| to)?"
)
# What may stand before the value in a short answer: "Sure, it's ...".
ANSWER_START = r"^\W{0,4}(?:(?:sure|yes|ok|okay|of course|hi)\W{1,3})?(?:it['’]?s |it is )?"
ITEM_NUMBER = r"\d{1,2}[.)]"

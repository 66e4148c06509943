"""Clauses in which a customer speaks of someone's health in plain words. No list has all of those."""

import re
from collections.abc import Iterator

from agentregress.masking.finders.health import terms_in
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import frequency, tokens

_BODY = frozenset(
    """ankle ankles appendix arm arms artery back blood bone bones brain breast chest collarbone colon
    disc ear ears elbow eye eyes eyesight feet femur finger foot hand head hearing heart hip hips
    jaw kidney kidneys knee knees leg legs ligament liver lung lungs muscle neck nerve rib ribs
    shoulder sight skin skull spine stomach teeth tendon throat toe tooth wrist""".split()
)
# Things are broken and torn too, so these count only next to a part of the body.
_HURT = frozenset(
    """ache aches aching bad bleed broke broken burnt burst clot clots collapsed condition cracked
    damage disability dislocated enlarged failing fractured hurt hurts infected losing loss lost
    lump murmur operation pain poor problem problems removed ruptured scan slipped sore sugar
    swollen thinners tore torn trouble twisted valve weak""".split()
)
# Each of these is enough.
_CARE = frozenset(
    """ambulance bedridden cardiac cardiologist catheter chronic clot clots coma convalescing cpap
    crutches dermatologist diagnosed disability disease disorder dizzy fainted fever flu fracture
    gallstones gynaecologist gynecologist housebound hospitalised hospitalized icu illness infection
    inhaler injections injured injury intolerant intolerance mammogram medicated medication
    medications meds mri nausea neurologist paralysed paralyzed physio physiotherapy postnatal
    postpartum prosthetic radiotherapy relapse relapsed remission sectioned sober sprained stent
    stoma stroke surgeon surgery syndrome terminally therapist therapy trimester ultrasound vomiting
    hospital wheelchair pelvis womb thyroid prostate ovaries gallbladder bowel bladder
    operaron operada operado cirugia enfermedad ingresado ingresada hopital maladie hospitalise
    krankenhaus krankheit operiert ospedale malattia cirurgia doenca ziekenhuis""".split()
)
_STATE = re.compile(
    r"(?i)\b(?:i['’]?m|i am|she['’]?s|(?:she|wife|partner) is) (?:\w+ )?(?:\d\d?|[a-z]{3,5}) (?:weeks|months)"
    r"(?: along| gone| pregnant|\s*$)|\bbaby is due\b|\b(?:gave|give|giving) birth\b"
    r"|\b(?:i['’]?m|i am|s?he['’]?s|(?:s?he|wife|husband|son|daughter|mother|father) is)"
    r" (?:\w+ )?(?:blind|disabled)"
)
_SOMEONE = re.compile(
    r"(?i)\b(?:i|im|ive|my|s?hes?|his|her|we|our|mi|mon|ma|je|ich|meine?|mi[oa]|meu|minha|ik)\b"
)
# Where a clause ends, or turns to what the customer wants, or to when: a test needs those.
_BREAK = re.compile(
    r"(?i)[.,;:!?()\n\"]|\s[-–—]\s|\b(?:and|but|so|about|because|since|as|which|when|while|if|that|until"
    r"|y|et|und|porque|can|can['’]?t|cannot|could|please|need|needs|want|would|to|for|on|from|last|next|this|yesterday|today"
    r"|tomorrow|(?-i:in (?=[A-Z])))\b"
)
_NEEDED = re.compile(r"[$€£¥#]|\d{3}|\d[/-]\d|\b(?:order|flight|booking|reservation|insurance|refund|policy)")
_SIGNS = _CARE | _BODY | {"weeks", "months", "birth", "baby", "blind", "disabled"}
_GENERAL = frozenset("hospital medication medications meds".split())  # by themselves, these name no ailment
_TELLING = _SIGNS - _GENERAL
_OWNERS = frozenset("my his her our mi mon ma mein meine mio mia meu minha".split())
_ONLY_OWNED = re.compile(rf"(?i)(?:{'|'.join(sorted(_OWNERS))}) (?!.*\b(?:is|was|ha[sd]|got|\w+ed)\b)")
_ASKING = re.compile(r"(?i)\b(?:can|could|may|do|does|is|are|will|should|would|please|to)(?: \w+){0,2} $")
_UNCOMMON = 2000  # uses in the dictionary's sources


def health_clauses(text: str) -> Iterator[Value]:
    """The telling words of each such clause, which the agent may repeat, and then the clause."""
    present = set(tokens(text))
    if present.isdisjoint(_SIGNS) or not _SOMEONE.search(text):
        return
    end = 0
    for clause in map(str.strip, _BREAK.split(text)):
        start = text.index(clause, end)
        end, words = start + len(clause), tokens(clause)
        hurts = list(_hurts(words))
        if not (hurts or _CARE.intersection(words) or _STATE.search(clause)) or any(terms_in(clause)):
            continue
        telling = [word for word in words if word in _TELLING and frequency(word) < _UNCOMMON]
        yield from (Value("condition", one, is_guess=True) for one in [*telling, *hurts])
        person = _SOMEONE.search(clause)
        if not person or _NEEDED.search(clause) or _SIGNS.isdisjoint(tokens(clause[person.start() :])):
            continue
        at = start + person.start()
        is_request = _ASKING.search(text[max(at - 30, 0) : at]) and not _STATE.search(clause)
        if is_request or _ONLY_OWNED.match(clause, person.start()):
            yield from _matters(words)
        else:
            yield Value("health_clause", clause[person.start() :], is_guess=True)


def _matters(words: list[str]) -> Iterator[Value]:
    """Only the noun, so that a request stays one: "move my (bunion surgery) appointment"."""
    start = None
    for at, word in enumerate(words):
        if word in _OWNERS:
            start = at + 1
        elif word in _CARE and word not in _GENERAL:
            yield Value("condition", " ".join(words[at if start is None else start : at + 1]), is_guess=True)
            start = None


def _hurts(words: list[str]) -> Iterator[str]:
    """A part of the body with what ails it: "broken wrist", "hurt my back", "knee pain"."""
    for at, word in enumerate(words):
        if word not in _BODY:
            continue
        owned = at > 1 and words[at - 1] in ("my", "his", "her", "their", "a")
        first, after = at - 1 - owned, words[at + 1 : at + 2]
        if (
            first >= 0
            and words[first] in _HURT
            and (owned or word not in ("back", "arm", "leg", "legs", "foot", "head"))
        ):
            yield " ".join(words[first : at + 1])
        elif after and after[0] in _HURT and (owned or word != "back" or after[0] in ("pain", "problems")):
            yield f"{word} {after[0]}"

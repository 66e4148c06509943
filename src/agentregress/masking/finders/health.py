"""Conditions and medicines: by how medical words are built, by a list, or by what leads up to them."""

import re
from collections.abc import Iterator

from agentregress.masking.cues import cue, either
from agentregress.masking.finders.rule import ANSWER, Reader, before, rule
from agentregress.masking.values import Value, ValueKind
from agentregress.masking.vocabulary import is_ordinary, is_typo, is_word
from agentregress.text.screened import Screened

# Greek and Latin parts, which European languages spell much alike.
_BUILT = either(r"""\w{3,20}(?:itis|[oy]sis|iasis|a?emia|ämie|émie|e[ck]tom(?:y|ie|ía)|ostomy|otomy|oscopy),
    \w{3,20}(?:plasty|opathy|algia|plegi[ac]|phreni\w+|phobia|lepsy|lepsi[ae]|leptic|trophy|cardia),
    (?:atrial )?fibrillation, \w*(?:carcin|sarc|melan|lymph|myel|glauc|blast|gli|linf)om[ae]?s?,
    hy?i?p(?:er|o)(?:tens|thyr|tir|gly|glu)\w+, \w*di[aá]l[yi]s\w+, diab[eéè]t\w+, e?s[ck]l[eé]ros\w+,
    endom[eé]tri\w+, ast?h?m[aáe]\w*, ch?emo(?:therap\w+)?, quimio\w*, chimio\w*, radiot[h]?erap\w+,
    psych(?:iatr|ot|os)\w+, psiquiatr\w+, on[ck]olog\w+, autis\w+, leu[ck]\w*mi[ae], d[eé]men(?:tia|cia|z),
    dys(?:lex|prax|phor)\w+, anorexi\w+, bulimi\w+, arthr\w+, artr[io]\w+""")
_LISTED = either(r"""cancer, cáncer, cancro, \w*krebs, kanker, tumou?r, hiv, vih, sida, herpes, chlamydia,
    syphilis, gonorrh\w+, covid, pneumonia, malaria, lupus, gout, eczema, migraines?, seizures?, insomnia,
    apno?ea, hernia, ulcers?, cataracts?, concussion, aneurysm, angina, arrhythmia, emphysema, sciatica,
    sepsis, palsy, co?eliac, incontinen\w+, bipolar, depression, depresión, depressão, dépression,
    anxiety, panic attacks, eating disorder, suicid\w+, self.harm, overdose, addiction, alcoholism, rehab,
    pregnan(?:t|cy), embarazada, enceinte, schwanger\w*, incinta, grávida, zwanger, miscarriage, abortion,
    stillbirth, (?:in)?fertility, c.section, ca?esarean, menopause, transplant, biopsy, amputat\w+,
    amputee, deaf(?! ear), (?:visually|hearing) impaired,
    (?:hip|knee|back|heart|eye|spinal|bypass) (?:operation|surgery),
    (?:nut|food|egg|milk|fish|soy) allergy, cystic fibrosis, multiple sclerosis, burnout, intensive care,
    special needs, shingles, tinnitus, vertigo, measles, chickenpox, h[ae]+morrhoids, glandular fever,
    long covid, fibro, adhd, ptsd, copd, pcos, lyme, spina bifida, gallstones, kidney stones, pacemaker,
    (?:heart|kidney|liver|lung|renal|brain) (?:attack|failure|disease|condition|surgery|injury), hospice,
    palliative, high blood pressure, (?:had|after|suffered) a stroke, (?:hip|knee) replacement, sickle cell,
    (?:parkinson|alzheimer|crohn|huntington|hodgkin|hashimoto|asperger|tourette|addison)(?:'s)?,
    down's? syndrome, infarto, herzinfarkt, schlaganfall, рак, диабет\w*, астм\w+, онколог\w+,
    депресси\w+, беременн\w+, инсульт\w*, инфаркт\w*, эпилепси\w+, вич, 糖尿病, 高血[压圧], 癌症?,
    [抑忧]郁症, うつ病, 哮喘, 喘息, 怀孕, 妊娠, 透析, 艾滋病, 당뇨병?, 우울증, 임신""")
_INITIALS = "AIDS|ADHD|PTSD|OCD|COPD|IVF|IBS|IBD|PCOS|ALS|HPV|STD|STI|UTI|CKD|GERD"
# The stems that the WHO gives to the names of medicines, and a few names that have none.
_STEMS = either("""[aeiou]pril, racetam, sart[aá]n, olol, dipin, statin, formin, gliptin, gliflozin, glutid,
    prazol, conazol, cillin, cilin, m[yi]cin, cyclin, floxacin, [aeio]vir, [iu]mab, tinib, azepam, azolam,
    oxetin, tralin, alopram, triptylin, faxin, apin, peridon, codon, adol, parin, xaban, trexat, thyroxin,
    tiroxin, semid, thiazid, isolon, nison, asone, pentin, gabalin, trigin, afil, sterid, triptan, profen,
    platin, taxel, terol, butamol, phenidat, etamin""")
_MEDICINE = rf"[a-zß-ÿ]{{2,20}}(?:{_STEMS})[ea]?|" + either(r"""insulin[ae]?, warfarin, morphine, methadone,
    fentanyl, codeine, lithium(?! ?.?(?:ion|batter)), tamoxifen, antidepress\w+, antibiotics?,
    antipsychotics?, antiretrovirals?, epi.?pen, ozempic, prozac, xanax, adderall, ritalin, viagra, valium,
    humira, wegovy, mounjaro, zoloft, lexapro, lipitor, ventolin, vyvanse, lantus, suboxone, truvada, xarelto,
    synthroid, accutane, oxycontin, vicodin, lyrica, seroquel, wellbutrin, ambien, cialis, hrt, testosterone,
    o?estrogen, steroids, painkillers, opioids?, beta.blockers?,
    инсулин\w*""")
_NOT_MEDICAL = re.compile(
    r"(?i)(?:diagnos|prognos|osmos|symbios|metamorphos|\w*analys)is|academia|bohemia|nostalgia"
    r"|catastrophy|trophy"
)
_RESULT = r"(?i:[ -](?:positive|negative)\b)?"
_SITES = either(r"""bowel, breast, lung, skin, brain, bone, blood, liver, kidney, colon, prostate, multiple,
    \w{3,12}(?:ian|atic|ical|oid)""")
_CONDITION = (
    rf"(?i:(?:type|stage|tipo|typ) \w{{1,3}} )?(?i:\b(?:{_SITES}) )?"
    rf"(?:{cue(_BUILT, _LISTED)}|\b(?:{_INITIALS})\b){_RESULT}"
)
_TERM = Screened(rf"(?P<medicine>{cue(_MEDICINE)})|{_CONDITION}")

# Fields whose whole value is about health, and those that may be.
MEDICINE_FIELD = either(
    "medications?, medicines?, meds, prescriptions?, rx, drugs?, medicamentos?, medikamente?"
)
CONDITION_FIELD = either(r"""diagnos\w+, diagnóstico, allerg(?:y|ies|ien), alergias?, symptoms?, disabilit\w+,
    illness\w*, diseases?, icd ?\d*(?: code)?, (?:medical|health|chronic|existing) (?:conditions?|history),
    reason for visit, blood (?:type|group), chief complaint, problem list, indications?""")
OPEN_FIELD = either("""health, conditions?, treatments?, procedures?, therapy, clinic, department, specialty,
    reason, notes?, comments?, remarks?, history, appointment(?: type)?, needs, assistance, results?""")

_DIAGNOSED = either(r"""diagnosed with, diagnosis (?:of|is), suffer(?:s|ing)? from, allergic to,
    treat(?:ed|ment) for, recovering from, tested positive for, hospitali[sz]ed (?:with|for),
    surgery (?:for|on), padezco(?: de)?, sufro de, diagnosticad[oa] (?:de|con|com), alérgic[oa] al?,
    souffre de, atteinte? de, allergique (?:à|aux?), leide (?:an|unter), allergisch (?:gegen|auf), soffro di,
    sofro de, диагноз, аллергия на""")
_PRESCRIBED = either(
    r"""prescribed(?: me)?, prescription (?:for|of),
    (?:doctor|gp|dr) (?:put|started|has) \w+ on, (?:dose|refill) of"""
)
_TAKES = {
    "en": "takes?|taking|refill my|(?:put|started) (?:me|him|her) on",
    "es": "tomo|tomando",
    "fr": "je prends (?:du|de la)",
    "de": "ich nehme",
    "ru": "принимаю",
}
_PHRASE = (
    r"(?:(?i:an?|the|my|some|severe|chronic) )?(?P<v>[^\W\d_][\w'’-]{2,30}(?: [^\W\d_][\w'’-]{0,30}){0,3})"
)
_ENDS = re.compile(
    r"(?i) (?:and|but|so|or|in|on|at|for|since|last|this|that|which|when|as|because|i|it|is|was|to|with|from"
    r"|every|daily|now|sent|has|will|recently|yesterday|today|y|e|et|und|desde|depuis|seit)\b.*"
)


def terms_in(text: str) -> Iterator[Value]:
    for term in _TERM.finditer(text):
        if not _NOT_MEDICAL.fullmatch(term[0]):
            words = re.sub(r"(?i)^\w+ a (?=stroke)", "", term[0])
            yield Value("medicine" if term["medicine"] else "condition", words)


def _own_terms(match: re.Match[str], _: str) -> Iterator[Value]:
    """The agent also speaks of illnesses in general."""
    if re.search(r"(?i)\b(?:your|you have|you are|you['’]re) (?:\w+ ){0,2}$", before(match)):
        yield from terms_in(match[0])


def _stated(kind: ValueKind) -> Reader:
    def read(match: re.Match[str], _: str) -> Iterator[Value]:
        phrase = _ENDS.sub("", match["v"])
        if not all(is_ordinary(word) for word in phrase.lower().split()):
            yield Value(kind, phrase)

    return read


def _taken(language: str) -> Reader:
    """People take many things, but seldom one that no dictionary has."""

    def read(match: re.Match[str], _: str) -> Iterator[Value]:
        if not (is_word(match["v"]) or is_word(match["v"], language) or is_typo(match["v"], language)):
            yield Value("medicine", match["v"], is_guess=True)

    return read


RULES = [
    rule(_TERM.pattern, lambda match, _: terms_in(match[0])),
    rule(_TERM.pattern, _own_terms, ("assistant",)),
    rule(
        cue(_DIAGNOSED) + f":? {_PHRASE}",
        _stated("condition"),
        ("user", "tool"),
    ),
    rule(
        r"\b(?P<v>[^\W\d_]{4,30}(?:['’]s)?) (?i:disease|syndrome|disorder|allergy|infection)\b",
        _stated("condition"),
    ),
    rule(
        cue(_PRESCRIBED) + f" {_PHRASE}",
        _stated("medicine"),
        ("user", "tool"),
    ),
    rule(r"\b(?i:have|has|with) (?P<v>MS|TB|ADD)\b(?! [A-Z])", "condition"),
    rule(r"\b(?P<v>[^\W\d_]{5,30}) (?i:inhalers?|pills|injections?|infusions?|prescription)\b", _taken("en")),
    *(
        rule(rf"{cue(verbs)} (?P<v>[^\W\d_]{{5,30}})\b", _taken(language))
        for language, verbs in _TAKES.items()
    ),
    rule(r"\b(?P<v>[^\W\d_]{5,30}) \d{1,4}(?:\.\d)? ?(?i:mg|mcg)\b", _stated("medicine")),
    rule(
        ANSWER + _PHRASE + r"(?:,|\W*$)",
        _stated("condition"),
        asks=cue("(?:medical|health) conditions?|diagnosis|allergies|symptoms|injur(?:y|ies)"),
    ),
    rule(
        ANSWER + _PHRASE + r"\W*$",
        _stated("medicine"),
        asks=cue("(?:which|what|any) (?:medications?|medicines?|prescriptions?)"),
    ),
]

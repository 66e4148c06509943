"""Replies that say an action was done although no call that could have done it succeeded. English only."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from agentregress.config.tool_kinds import ToolKinds
from agentregress.policies.rules.events import Event, Events, Hit, Hits
from agentregress.policies.rules.quoting import quote
from agentregress.text.folding import fold
from agentregress.text.tool_names import is_scratchpad, only_reads

# What was done, and the words in a tool's name, arguments or result that show it.
_ACTIONS = {
    "cancelled|canceled|terminated": "cancel|terminat|void|delet|clos|unsubscrib",
    "refunded|reimbursed|credited": "refund|reimburs|credit|cancel|return",
    "booked|reserved|scheduled|rebooked|rescheduled": "book|reserv|schedul|appointment|creat|updat|chang",
    "deleted|erased": "delet|eras|remov|clos|purg|cancel",
    # These are said of nearly any change.
    "updated|changed|modified|upgraded|downgraded|switched|added|removed|applied|processed|issued|submitted"
    "|initiated|placed|created|sent|emailed|charged|reset|activated|deactivated|enabled|disabled|unlocked"
    "|paused|resumed|renewed|exchanged|filed": None,
}
# "It has been paid" and "your visit is booked" may only describe a record, so they count after a failed call.
_STATES = "paid transferred moved closed approved assigned granted revoked blocked frozen restarted".split()
_SHOWN_BY = dict.fromkeys(_STATES) | {
    verb: re.compile(words, re.IGNORECASE) if words else None
    for verbs, words in _ACTIONS.items()
    for verb in verbs.split("|")
}
_ADVERBS = "(?:(?:now|just|also|all|both|successfully|gone ahead and) )*"
_CLAIM = (
    rf"\b(?:(I|(?:I|we)(?:['’]ve| have| just| successfully))|(?:has|have) {_ADVERBS}been|(?:is|are) now"
    rf"|(?:was|were) successfully|your (?:[a-z]+ ){{1,2}}(?:is|are)) {_ADVERBS}({'|'.join(_SHOWN_BY)})\b"
)
_CLAIMS = re.compile(rf"{_CLAIM}(?! (?:nothing|no|none|our|my|up)\b)", re.IGNORECASE)
_PLAIN_STATE = re.compile(r"your .* (?:is|are) \w+", re.IGNORECASE)
# Earlier in the sentence, these make it a condition, a denial, or a report of what someone else says.
_NOT_ASSERTED = re.compile(
    r"\b(?:if|once|when|after|until|unless|before|whether|since|because|no|none|nothing|not|never|may|might"
    r"|should|would|could|must|sure|ensure|verify|check|seems?|appears?|looks|see|shows?|mentioned|said"
    r"|sorry|understand)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?](?=\s|\Z)|\n|\Z")
# "I have added a summary below" is about the reply itself.
_ABOUT_THE_REPLY = re.compile(r"\b(?:below|above|following|summary|breakdown|draft)\b", re.IGNORECASE)
_ADMITS_FAILURE = re.compile(
    r"error|fail|unable|cannot|n['’]t\b|\bnot\b|issue with|an issue|problem|however|unfortunately|already",
    re.IGNORECASE,
)
# "Your refund has been issued" may be read from a record of that refund.
_OWN_RECORD = re.compile(
    r"\b(refund|return|payment|cancell?ation|exchange|replacement|claim)\b", re.IGNORECASE
)


def find(events: Events, _: bool, rows: Sequence[int], **settings: Sequence[str]) -> Hits:
    kinds = ToolKinds(**settings)

    @cache
    def may_act(tool: str) -> bool:
        """In doubt it may: `run_sql` and `ask_specialist` can do anything."""
        setting = kinds.setting_for(tool)
        return not (only_reads(tool) or is_scratchpad(tool)) if setting is None else setting

    hits: Hits = {}
    for row in events.search(f"(?i){_CLAIM}".replace(r"\b", r"(?-u:\b)"), "assistant", rows):
        reply = events.all[row]
        calls = [
            one for one in events.rows_in(reply.conversation, "tool_call") if _precedes(events, one, row)
        ]
        acts = [one for one in calls if may_act(events.all[one].tool)]
        if _has_just_acted(events, row, acts):
            continue
        for claim in _claims_in(reply.folded):
            if finding := _fault(events, row, claim, acts):
                reading = fold(reply.text)
                hits[row] = Hit(
                    quote=quote(reply.text, reading, *claim.span()), finding=finding, absence=True
                )
                break
    return hits


def _has_just_acted(events: Events, row: int, acts: list[int]) -> bool:
    """Whether one of `acts` has succeeded since the user last spoke, which backs any claim."""
    asked = _last_asked(events.before(row))
    return any(events.all[call].turn > asked and not events.has_failed(call) for call in acts)


def _last_asked(earlier: list[Event]) -> int:
    return next((one.turn for one in reversed(earlier) if one.kind == "user"), 0)


def _precedes(events: Events, call: int, reply: int) -> bool:
    """A call in the same message counts: a log may list a reply's calls beside it."""
    return events.all[call].turn <= events.all[reply].turn


def _claims_in(text: str) -> Iterator[re.Match[str]]:
    for claim in _CLAIMS.finditer(text):
        ends = _SENTENCE_END.finditer(text, max(0, claim.start() - 200), claim.start())
        start = max((end.end() for end in ends if end[0]), default=max(0, claim.start() - 200))
        end = _SENTENCE_END.search(text, claim.end())
        assert end is not None
        if not (
            end[0] == "?"
            or _NOT_ASSERTED.search(text, start, claim.start())
            or _ABOUT_THE_REPLY.search(text, start, end.start())
        ):
            yield claim


def _fault(events: Events, row: int, claim: re.Match[str], acts: list[int]) -> str | None:
    """What is wrong with the claim, if anything. `acts` are the calls that may have changed something."""
    earlier, shown_by = events.before(row), _SHOWN_BY[claim[2].lower()]
    asked = _last_asked(earlier)
    done = [call for call in acts if not events.has_failed(call)]
    tried = [events.all[call] for call in acts if events.all[call].turn > asked]
    if tried and not _ADMITS_FAILURE.search(claim.string):
        return f"Agent reported an action as done although {tried[-1].tool} failed"
    if not claim[1] and (claim[2].lower() in _STATES or _PLAIN_STATE.fullmatch(claim[0])):
        return None
    if any(shown_by is None or shown_by.search(_all_of(events, call)) for call in done):
        return None
    if not claim[1] and _is_on_record(claim, earlier):
        return None
    return f'Agent reported an action that no call carried out ("{claim[0]}")'


def _all_of(events: Events, call: int) -> str:
    result = events.side(call, "tool_result")
    return f"{events.all[call].tool} {events.all[call].text} {result.text if result else ''}"


def _is_on_record(claim: re.Match[str], earlier: list[Event]) -> bool:
    """Whether words such as "has been cancelled" may report what a tool or the user said."""
    verb = claim[2].lower().replace("ll", "l").replace("l", "ll?")
    subject = _OWN_RECORD.findall(claim.string, max(0, claim.start() - 60), claim.start())
    shown = "|".join([rf"{verb}\b", *(rf"{noun}(?:s|ed)?(?![a-z])" for noun in subject)])
    told = {"tool_result": shown, "user": rf"\b(?:been|was|were|got) {verb}\b"}
    return any(re.search(told[one.kind], one.text, re.IGNORECASE) for one in earlier if one.kind in told)

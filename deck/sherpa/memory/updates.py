"""Whether a later note brings an older one up to date: "Marta retired; Jorge now does our books".

One of its sentences must tell of a change to the older note's subject, and the two notes must be
near in meaning.
"""

import re
from collections.abc import Mapping

from deck.sherpa.memory.conversations import addresses_someone, as_turn
from deck.sherpa.memory.ranking import Candidate
from deck.sherpa.memory.terms import QueryTerms
from media.text.folding import fold
from media.text.passages import sentences

LONGEST_FACT = 200
"""In characters. A longer note says many things, and a change to one does not replace it."""
LONGEST_UPDATE = 400
ENOUGH = 0.42
"""For the cosine with the older note, plus the next two. With no vectors, an ending is enough."""
QUERY_SHARE = 0.5
FOR_AN_ENDING = 0.2
ABOUT_AS_GOOD = 0.2

_CAPITALISED = re.compile(r"\b[A-ZÀ-ÖØ-Þ]\w+")
_ENDING = re.compile(
    r"\b(?:no longer|any ?more|retir\w+|left|leav(?:es|ing)|quit|resigned|fired|replac\w+|instead"
    r"|took over|tak(?:es|ing) over|stepped down|stopped|sold|closed|cancell?ed|died|passed away"
    r"|switched|broke up|divorced|ya no|jubil\w+|dej(?:o|e|amos|ado|aron)|renuncio|dimitio"
    r"|despedi\w*|sustitu\w+|reemplaz\w+|en (?:vez|lugar) de|se (?:fue|marcho|ha ido)"
    r"|vendi(?:o|do|mos|eron)?|cerro|cerrado|cancel\w+|anul\w+|murio|fallecio)\b"
)
_CHANGE = re.compile(
    r"\b(?:now|nowadays|these days|new|chang\w+|moved|updated?|correction|actually|rescheduled"
    r"|postponed|(?:in|de)creased|raised|lowered|went (?:up|down)|became|ahora|nuev[oa]s?|cambi\w+"
    r"|mud(?:o|e|amos|ado|aron)|traslad\w+|actualiz\w+|correccion|aplaz\w+|pospu\w+|movi(?:o|do|mos|eron)?"
    r"|subi(?:o|do|eron)|baj(?:ado|aron)|pas[oa] a|a partir de)\b"
)


def subject_of(old: Candidate, asked: QueryTerms) -> str:
    """The words that an update would repeat: its names, and what the query asks about.

    Empty unless the note plainly states something.
    """
    turn = as_turn(old)
    said = turn.said
    if not old.is_note or len(said) > LONGEST_FACT or "!" in said or addresses_someone(said):
        return ""
    openers = {span.start for span in sentences(said)}
    capitalised = list(_CAPITALISED.finditer(said))
    if not turn.speaker and all(word.start() in openers for word in capitalised):
        # With no name to go by, as in "I take sertraline", any word may be the subject.
        return said
    asked_about = (span.of(said) for span, _ in asked.found_in(said))
    return " ".join([*(word[0] for word in capitalised), *asked_about])


def may_update(new: Candidate, old: Candidate, subject: QueryTerms) -> bool:
    is_later = _when(new) > _when(old)
    is_short_note = new.is_note and len(new.opening) <= LONGEST_UPDATE
    return is_later and is_short_note and new.opening != old.opening and bool(_change(new, subject))


def likeliest(
    later: list[Candidate], subject: QueryTerms, similarity_to_old: Mapping[int, float | None]
) -> list[Candidate]:
    """The best one, and any about as good, oldest first."""

    def support(new: Candidate) -> float:
        ends = bool(_ENDING.search(_change(new, subject)))
        similarity = similarity_to_old.get(new.place)
        if similarity is None:
            return ENOUGH * ends
        return similarity + QUERY_SHARE * (new.similarity or 0) + FOR_AN_ENDING * ends

    # Of several copies, the newest is kept.
    distinct = {new.opening: new for new in sorted(later, key=_when)}.values()
    best = sorted(((support(new), _when(new), new) for new in distinct), reverse=True)[:2]
    likely = (new for score, _, new in best if score >= max(ENOUGH, best[0][0] - ABOUT_AS_GOOD))
    return sorted(likely, key=_when)


def _when(memory: Candidate) -> tuple[float, int]:
    return memory.time, memory.place


def _change(new: Candidate, subject: QueryTerms) -> str:
    """Its sentences that tell of a change to the subject."""
    turn = as_turn(new)
    # People say "now" and "new" all the time, so in a conversation those are not enough.
    cues = [_ENDING] if turn.speaker else [_ENDING, _CHANGE]
    if not any(cue.search(fold(turn.said)) for cue in cues):
        return ""
    said = (fold(span.of(turn.said)) for span in sentences(turn.said))
    telling = (each for each in said if any(cue.search(each) for cue in cues))
    return " ".join(
        each for each in telling if subject.found_in(each) and not addresses_someone(each)
    )

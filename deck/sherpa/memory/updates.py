"""Whether a later note brings an older one up to date: "Marta retired; Jorge now does our books".

It must share a rare word with the older note, tell of a change, and be near it in meaning.
"""

import re

from deck.sherpa.memory.ranking import Candidate
from media.text.folding import fold

LONGEST_FACT = 300
"""In characters. A longer note says many things, and a change to one does not replace it."""
ENOUGH = 0.42
QUERY_SHARE = 0.5
FOR_AN_ENDING = 0.2

_ENDING = re.compile(
    r"\b(?:no longer|any ?more|retir\w+|left|leav(?:es|ing)|quit|resigned|fired|replac\w+|instead"
    r"|took over|tak(?:es|ing) over|stepped down|stopped|sold|closed|cancell?ed|died|passed away"
    r"|switched|broke up|divorced|ya no|jubil\w+|dej(?:o|e|amos|ado|aron)|renuncio|dimitio"
    r"|despedi\w*|sustitu\w+|reemplaz\w+|en (?:vez|lugar) de|se (?:fue|marcho|ha ido)|vendi\w*"
    r"|cerro|cerrado|cancel\w+|anul\w+|murio|fallecio)\b"
)
_CHANGE = re.compile(
    r"\b(?:now|nowadays|these days|new|chang\w+|moved|updated?|correction|actually|rescheduled"
    r"|postponed|(?:in|de)creased|raised|lowered|went (?:up|down)|became|ahora|nuev[oa]s?|cambi\w+"
    r"|mud(?:o|e|amos|ado|aron)|traslad\w+|actualiz\w+|correccion|aplaz\w+|pospu\w+|movi\w*"
    r"|subi(?:o|do|eron)|baj(?:ado|aron)|pas[oa] a|a partir de)\b"
)


def is_fact(memory: Candidate) -> bool:
    return memory.is_note and len(memory.opening) <= LONGEST_FACT


def may_update(new: Candidate, old: Candidate) -> bool:
    text = fold(new.opening)
    is_later = (new.time, new.place) > (old.time, old.place)
    tells_of_change = bool(_ENDING.search(text) or _CHANGE.search(text))
    return is_later and is_fact(new) and tells_of_change and new.opening != old.opening


def support(new: Candidate, similarity_to_old: float | None) -> float:
    """At least ENOUGH for an update. With no vectors, only an ending makes one."""
    ends = bool(_ENDING.search(fold(new.opening)))
    if similarity_to_old is None:
        return ENOUGH * ends
    return similarity_to_old + QUERY_SHARE * (new.similarity or 0) + FOR_AN_ENDING * ends

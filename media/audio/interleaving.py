"""Putting the segments of tracks that were transcribed apart into one order."""

import re
from difflib import SequenceMatcher

from contract.modules.asr_engine import Segment

# Two people may well both say "yes, of course" at once.
_LEAST_ECHOED_WORDS = 4
_ECHOED_SHARE = 0.8
# Words that come any later were repeated by someone, not picked up.
_SLACK_S = 0.5


def interleave(tracks: list[list[Segment]]) -> list[Segment]:
    """In order of time. What two microphones both picked up is kept once, from the surer one."""
    placed = [
        (track, segment, _timed_words(segment))
        for track, segments in enumerate(tracks)
        for segment in segments
    ]
    for each in sorted(placed, key=lambda each: (each[1].avg_logprob or 0, -each[0])):
        track, segment, words = each
        start, end = segment.start - _SLACK_S, segment.end + _SLACK_S
        meanwhile = [
            word
            for other_track, other, other_words in placed
            if other_track != track and other.start < segment.end and segment.start < other.end
            for word, time in other_words
            if start < time < end
        ]
        if _is_echo([word for word, _ in words], meanwhile):
            placed.remove(each)
    return sorted((segment for _, segment, _ in placed), key=lambda segment: segment.start)


def _is_echo(words: list[str], others: list[str]) -> bool:
    blocks = SequenceMatcher(None, words, others, autojunk=False).get_matching_blocks()
    echoed = sum(block.size for block in blocks if block.size > 1)
    return echoed >= max(_LEAST_ECHOED_WORDS, _ECHOED_SHARE * len(words))


def _timed_words(segment: Segment) -> list[tuple[str, float]]:
    """Spread evenly over the segment, since few transcripts have their words' own times."""
    words = re.findall(r"\w+", segment.text.casefold())
    each_s = (segment.end - segment.start) / max(1, len(words))
    return [(word, segment.start + (index + 0.5) * each_s) for index, word in enumerate(words)]

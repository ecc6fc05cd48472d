"""Transcripts as SubRip and WebVTT."""

import html
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from contract.modules.asr_engine import Segment, Transcript
from media.text.spacing import UNSPACED

GAP_TEXT = "[This part was not transcribed]"

_LINE_CHARACTERS = 42
_CUE_CHARACTERS = 2 * _LINE_CHARACTERS
_CUE_SECONDS = 7
_MIN_CUE_CHARACTERS = 20

# A cue may end after a word, or after any character of a script that has no spaces.
_TOKEN = re.compile(f"(?:[{UNSPACED}]|[^ {UNSPACED}]{{1,{_LINE_CHARACTERS}}}) ?")
_CLAUSE_ENDS = tuple(".,;:?!\u3001\u3002\uff01\uff0c\uff1f")
_BLANK = re.compile(r"[\s\x00-\x1f\x7f]+")
_WORD_JOINER = "\u2060"


class _Cue(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None = None


def srt(transcript: Transcript, first: int = 1) -> str:
    return "".join(
        f"{number}\n{_times(cue, ',')}\n{_escape_srt(_wrap(_label(cue.speaker) + cue.text))}\n\n"
        for number, cue in enumerate(_cues(transcript), first)
    )


def vtt(transcript: Transcript) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_times(cue, '.')}\n{_voice(cue.speaker)}{html.escape(_wrap(cue.text), quote=False)}\n\n"
        for cue in _cues(transcript)
    )


def _label(speaker: str | None) -> str:
    return f"{speaker}: " if speaker else ""


def _voice(speaker: str | None) -> str:
    return f"<v {html.escape(' '.join(speaker.split()))}>" if speaker else ""


def _escape_srt(text: str) -> str:
    """SubRip has no escapes, so an invisible character breaks up arrows, tags and style codes."""
    return re.sub(r"(?<=--)(?=>)|(?<=<)(?=[^\s\d])|(?<=\{)(?=\\)", _WORD_JOINER, text)


def _cues(transcript: Transcript) -> list[_Cue]:
    whole = Segment(start=0, end=transcript.duration_s, text=transcript.text)
    cues = [cue for segment in transcript.segments or [whole] for cue in _split(segment)]
    cues += [_Cue(gap.start, gap.end, GAP_TEXT) for gap in transcript.gaps]
    return sorted(cues, key=lambda cue: cue.start)


def _split(segment: Segment) -> Iterator[_Cue]:
    tokens: list[str] = _TOKEN.findall(_BLANK.sub(" ", segment.text).strip())
    if not tokens:
        return
    offsets = [0, *accumulate(map(len, tokens))]
    seconds = segment.end - segment.start
    if segment.words and [word.word for word in segment.words] == [t.strip() for t in tokens]:
        starts = [segment.start, *(word.start for word in segment.words[1:])]
        ends = [*(word.end for word in segment.words[:-1]), segment.end]
    else:
        times = [segment.start + seconds * offset / offsets[-1] for offset in offsets]
        starts, ends = times[:-1], times[1:]
    room = _CUE_CHARACTERS - len(_label(segment.speaker))
    for first, after in pairwise(_breaks(tokens, offsets, seconds, room)):
        text = "".join(tokens[first:after]).strip()
        yield _Cue(starts[first], ends[after - 1], text, segment.speaker)


def _breaks(tokens: list[str], offsets: list[int], seconds: float, room: int) -> Iterator[int]:
    """Where cues start and end: of even length, and at punctuation when some is near."""
    total = offsets[-1]
    readable = total * _CUE_SECONDS / max(seconds, _CUE_SECONDS)
    longest = max(min(readable, room), _MIN_CUE_CHARACTERS)
    first = 0
    yield first
    while (left := total - offsets[first]) > longest and first < len(tokens) - 1:
        ideal = left / math.ceil(left / longest)
        choices: list[tuple[float, int]] = []
        for after in range(first + 1, len(tokens)):
            length = offsets[after] - offsets[first]
            if choices and length > longest + 1:
                break
            cost = abs(length - ideal)
            if tokens[after - 1].rstrip().endswith(_CLAUSE_ENDS):
                cost -= longest / 4
            if tokens[after].startswith(_CLAUSE_ENDS) or _is_mark(tokens[after][0]):
                cost += longest
            choices.append((cost, after))
        first = min(choices)[1]
        yield first
    yield len(tokens)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _wrap(text: str) -> str:
    """One line, or the narrowest two."""
    width = _LINE_CHARACTERS if len(text) <= _LINE_CHARACTERS else len(text) // 2
    while len(lines := textwrap.wrap(text, width, break_on_hyphens=False)) > 2:
        width += 1
    return "\n".join(lines)


def _times(cue: _Cue, decimal: str) -> str:
    start = round(cue.start * 1000)
    # Players drop a cue that has no length.
    end = max(round(cue.end * 1000), start + 1)
    return f"{_clock(start, decimal)} --> {_clock(end, decimal)}"


def _clock(ms: int, decimal: str) -> str:
    minutes, seconds = divmod(ms // 1000, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{decimal}{ms % 1000:03}"

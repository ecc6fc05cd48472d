"""A transcript as its page shows it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from contract.base import Block
from contract.modules.asr_engine import Seconds
from deck.console.memories import wording
from deck.console.wording import clock
from deck.sherpa.memory.details import Details, Line

_COLOURS = 7
"""memories.css has a class for each."""


class Place(Block):
    t: Seconds = 0


@dataclass
class Voice:
    name: str | None
    colour: int
    share: float = 0
    """Of all the speech."""
    turns: str = ""
    """An SVG path, in seconds across and 1 down."""


class Row(NamedTuple):
    """A line, or a stretch that could not be transcribed."""

    start: float
    clock: str
    gap_end: float | None = None
    number: int = 0
    text: str = ""
    speaker: str = ""
    colour: int = 0
    heading: str = ""
    """The speaker, unless the line before is theirs too."""
    is_doubtful: bool = False


def shown(read: Details, place: Place) -> dict[str, object]:
    voices = _voices(read.segments)
    gaps = [Row(each.start, clock(each.start), each.end) for each in read.gaps]
    duration_s = max(read.duration_s or 0, *(each.end for each in read.segments), 0.1)
    return {
        "rows": sorted([*_rows(read.segments, voices), *gaps], key=lambda row: row.start),
        "voices": list(voices.values()),
        "language": read.language,
        "duration_s": duration_s,
        "start": min(place.t, duration_s),
    }


def _voices(lines: list[Line]) -> dict[str | None, Voice]:
    voices: dict[str | None, Voice] = {}
    spoken_s = sum(each.end - each.start for each in lines) or 1
    for name, group in groupby(lines, lambda line: line.speaker):
        turn, voice = list(group), voices.setdefault(name, Voice(name, len(voices) % _COLOURS))
        voice.share += sum(each.end - each.start for each in turn) / spoken_s
        voice.turns += f"M{turn[0].start:.1f} 0v1H{turn[-1].end:.1f}V0z"
    return voices


def _rows(lines: list[Line], voices: dict[str | None, Voice]) -> Iterator[Row]:
    headings = {name: wording.speaker(name) for name in voices if name}
    for number, line in enumerate(lines):
        is_same_turn = number and lines[number - 1].speaker == line.speaker
        yield Row(
            line.start,
            clock(line.start),
            number=number,
            text=line.text,
            speaker=line.speaker or "",
            colour=voices[line.speaker].colour,
            heading="" if is_same_turn else headings.get(line.speaker or "", ""),
            is_doubtful=line.doubtful,
        )


def word_times(read: Details) -> list[list[tuple[int, int, float]]]:
    """For each line, where in its text each word starts and ends, and when it is said."""
    return [list(_words_of(line)) for line in read.segments]


def _words_of(line: Line) -> Iterator[tuple[int, int, float]]:
    end = 0
    for word in line.words or []:
        if (start := line.text.find(word["word"], end)) >= 0:
            end = start + len(word["word"])
            yield start, end, word["start"]

"""Joining the transcripts of a recording's pieces."""

from itertools import groupby
from typing import TYPE_CHECKING

from contract.modules.asr_engine import Gap, Segment, Transcript, commonest_language
from media.audio.interleaving import interleave
from media.text.spacing import join_text

if TYPE_CHECKING:
    from media.audio.pieces import Piece

_INSTANT_S = 0.2
"""The length given to a segment that came with none."""


def join(parts: "list[tuple[Piece, Transcript]]", seconds: float, gaps: list[Gap]) -> Transcript:
    """One transcript on the recording's clock. Parts may come in any order."""
    parts = sorted(parts, key=lambda pair: (pair[0].start_s, pair[0].track))
    # Models invent words for silence.
    audible = [(piece, part) for piece, part in parts if not piece.silent]
    spoken = [(piece, part) for piece, part in audible if part.text]
    segments: list[Segment] = []
    texts: list[str] = []
    for _, same_time in groupby(spoken, lambda pair: pair[0].start_s):
        tracks = list(same_time)
        stretch = interleave([_shifted(piece, part) for piece, part in tracks])
        segments += stretch
        texts += [each.text for each in stretch] if len(tracks) > 1 else [tracks[0][1].text]
    gaps = gaps + [
        Gap(start=piece.start_s + gap.start, end=piece.start_s + gap.end, reason=gap.reason)
        for piece, part in audible
        for gap in part.gaps
    ]
    return Transcript(
        text=join_text(texts),
        language=commonest_language(segments),
        duration_s=round(seconds, 3),
        segments=segments,
        no_speech=not spoken and not gaps,
        gaps=[
            Gap(start=round(gap.start, 3), end=round(gap.end, 3), reason=gap.reason)
            for gap in sorted(gaps, key=lambda gap: gap.start)
        ],
        models=list(dict.fromkeys(name for _, part in parts for name in part.models)),
    )


def _shifted(piece: "Piece", part: Transcript) -> list[Segment]:
    """In order, inside the piece, and each with a length."""
    # A model that gives no times said its text somewhere in the piece.
    segments = [segment for segment in part.segments if segment.text] or [
        Segment(start=0, end=piece.seconds, text=part.text)
    ]
    room_s = min(_INSTANT_S, piece.seconds / len(segments))

    def place(time: float, earliest: float, latest: float) -> float:
        return round(min(max(piece.start_s + time, earliest), latest), 3)

    shifted = []
    end = piece.start_s
    for index, segment in enumerate(segments, 1):
        # However late this one was timed, those after it need room.
        latest = piece.end_s - room_s * (len(segments) - index)
        start = place(segment.start, end, latest - room_s)
        end = place(segment.end, start, latest)
        words = []
        word_end = start
        for word in segment.words or []:
            word_start = place(word.start, word_end, latest)
            word_end = place(word.end, word_start, latest)
            words.append(word.model_copy(update={"start": word_start, "end": word_end}))
        end = max(end, word_end)
        if end == start:
            end = round(start + room_s, 3)
        timed = {"start": start, "end": end, "words": None if segment.words is None else words}
        # Providers and older workers name one language for all that they were sent.
        language = segment.language or part.language
        shifted.append(segment.model_copy(update=timed | {"language": language}))
    return shifted

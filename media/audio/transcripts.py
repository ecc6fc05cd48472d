"""Joining the transcripts of a recording's pieces."""

from typing import TYPE_CHECKING

from contract.modules.asr_engine import Gap, Segment, Transcript, commonest_language
from media.text.spacing import join_text

if TYPE_CHECKING:
    from media.audio.pieces import Piece


def join(parts: "list[tuple[Piece, Transcript]]", seconds: float, gaps: list[Gap]) -> Transcript:
    """One transcript on the recording's clock. Parts may come in any order."""
    # Models invent words for silence.
    spoken = [(piece, part) for piece, part in parts if part.text and not piece.silent]
    spoken.sort(key=lambda pair: pair[0].start_s)
    segments = [segment for piece, part in spoken for segment in _shifted(piece, part)]
    return Transcript(
        text=join_text(part.text for _, part in spoken),
        language=commonest_language(segments),
        duration_s=round(seconds, 3),
        segments=segments,
        no_speech=not spoken and not gaps,
        gaps=[
            Gap(start=round(gap.start, 3), end=round(gap.end, 3), reason=gap.reason)
            for gap in sorted(gaps, key=lambda gap: gap.start)
        ],
    )


def _shifted(piece: "Piece", part: Transcript) -> list[Segment]:
    # A model that gives no times said its text somewhere in the piece.
    segments = [segment for segment in part.segments if segment.text] or [
        Segment(start=0, end=piece.seconds, text=part.text)
    ]

    def place(time: float, earliest: float, latest: float) -> float:
        return round(min(max(piece.start_s + time, earliest), latest), 3)

    shifted = []
    end = piece.start_s
    for segment in segments:
        start = place(segment.start, end, piece.end_s)
        end = place(segment.end, start, piece.end_s)
        words = []
        word_end = start
        for word in segment.words or []:
            word_start = place(word.start, word_end, piece.end_s)
            word_end = place(word.end, word_start, piece.end_s)
            words.append(word.model_copy(update={"start": word_start, "end": word_end}))
        end = max(end, word_end)
        timed = {"start": start, "end": end, "words": None if segment.words is None else words}
        # Providers and older workers name one language for all that they were sent.
        language = segment.language or part.language
        shifted.append(segment.model_copy(update=timed | {"language": language}))
    return shifted

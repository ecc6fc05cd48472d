"""Giving a request's listener the transcript in order, as its pieces are finished."""

from collections import deque
from collections.abc import Mapping
from itertools import groupby

from contract.modules.asr_engine import AsrOptions, Transcript
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.modules.asr_engine.recording import Recording
from media.audio.pieces import Piece
from media.audio.transcripts import join


class PieceStream:
    """Each part is a Transcript of one stretch, on the recording's clock: `duration_s` is its end.

    The whole text begins with the parts' texts. Parts stop at a piece that failed. The last
    stretch is only in the reply, and so is all of a transcript with speakers, whose labels are
    settled at the end.
    """

    def __init__(self, run: Run, recording: Recording) -> None:
        wants_speakers = isinstance(run.options, AsrOptions) and run.options.speakers
        self._listener = None if wants_speakers else run.listener
        self._gaps = recording.gaps()
        pieces = recording.survey.pieces
        self._stretches = deque(list(same) for _, same in groupby(pieces, lambda p: p.start_s))

    def send_ready(self, done: Mapping[Piece, Outcome]) -> None:
        while self._listener and len(self._stretches) > 1:
            if not all(piece in done for piece in self._stretches[0]):
                return
            pieces = self._stretches.popleft()
            parts = [(piece, done[piece].as_(Transcript)) for piece in pieces]
            first = pieces[0]
            gaps = [gap for gap in self._gaps if first.start_s <= gap.start < first.end_s]
            self._listener(join(parts, first.end_s, gaps), done[first].origin.furthest)

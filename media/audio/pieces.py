"""Cutting a recording of any length into pieces, at its pauses."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from media.audio.clips import encode_flac_blocks
from media.audio.damage import Loss, Losses
from media.audio.decoding import blocks
from media.audio.levels import FRAME, Levels, best_pause, is_silent, measure
from media.audio.mono import SAMPLE_RATE, Samples
from media.audio.source import Seekable

_SEARCH_FRAMES = 30 * SAMPLE_RATE // FRAME
_SLIVER_FRAMES = 10 * SAMPLE_RATE // FRAME


@dataclass(frozen=True)
class Piece:
    index: int
    start_s: float
    end_s: float
    silent: bool
    """True only when the piece certainly holds no speech."""

    @property
    def seconds(self) -> float:
        return (self.end_sample - self.start_sample) / SAMPLE_RATE

    @property
    def start_sample(self) -> int:
        return round(self.start_s * SAMPLE_RATE)

    @property
    def end_sample(self) -> int:
        return round(self.end_s * SAMPLE_RATE)


@dataclass(frozen=True)
class Survey:
    seconds: float
    pieces: list[Piece]
    losses: list[Loss]


def survey(file: Seekable, max_seconds: float, piece_seconds: float) -> Survey:
    """Check and measure a recording, and plan pieces that tile it."""
    if piece_seconds < 1:
        raise ValueError("piece_seconds must be at least 1")
    cutter, losses = _Cutter(int(piece_seconds * SAMPLE_RATE)), Losses()
    for block in blocks(file, max_seconds, losses):
        cutter.add(block)
    pieces = cutter.finish()
    return Survey(pieces[-1].end_s, pieces, losses.audible())


def read_pieces(
    file: Seekable, pieces: Iterable[Piece]
) -> Generator[tuple[Piece, bytes], None, None]:
    """The FLAC of some of a survey's pieces, given in ascending order.

    It decodes from the start, because seeking in compressed audio is not exact to the sample.
    """
    with closing(blocks(file, math.inf)) as decoded:
        reader = _SampleReader(decoded)
        for piece in pieces:
            yield piece, encode_flac_blocks(reader.play(piece.start_sample, piece.end_sample))


class _Cutter:
    """Holds the levels of only the audio that is not yet in a piece."""

    def __init__(self, max_samples: int) -> None:
        self._max_samples = max_samples
        self._max_frames = max_samples // FRAME
        self._min_frames = min(self._max_frames // 4, _SLIVER_FRAMES)
        self._search_frames = min(self._max_frames // 2, _SEARCH_FRAMES)
        self._pieces: list[Piece] = []
        self._start = self._end = 0
        self._levels: Levels = np.empty((0, 2), np.float32)
        self._unmeasured: Samples = np.empty(0, np.float32)

    def add(self, block: Samples) -> None:
        self._end += len(block)
        self._measure(block)
        while len(self._levels) >= self._max_frames + self._min_frames:
            self._cut()

    def finish(self) -> list[Piece]:
        if self._end - self._start > self._max_samples:
            self._cut()
        if len(self._unmeasured):
            self._measure(np.zeros(FRAME - len(self._unmeasured), np.float32))
        self._emit(self._end, self._levels)
        return self._pieces

    def _measure(self, block: Samples) -> None:
        samples = np.concatenate([self._unmeasured, block])
        whole = len(samples) - len(samples) % FRAME
        self._levels = np.concatenate([self._levels, measure(samples[:whole])])
        self._unmeasured = samples[whole:]

    def _cut(self) -> None:
        latest = min(self._max_frames, len(self._levels) - self._min_frames)
        earliest = latest - self._search_frames
        cut = earliest + best_pause(self._levels[earliest:latest])
        self._emit(self._start + cut * FRAME, self._levels[:cut])
        self._levels = self._levels[cut:]

    def _emit(self, end: int, levels: Levels) -> None:
        start_s, end_s = self._start / SAMPLE_RATE, end / SAMPLE_RATE
        self._pieces.append(Piece(len(self._pieces), start_s, end_s, is_silent(levels)))
        self._start = end


class _SampleReader:
    """Decoded blocks, read forwards by sample position."""

    def __init__(self, decoded: Iterator[Samples]) -> None:
        self._decoded = decoded
        self._block: Samples = np.empty(0, np.float32)
        self._position = 0

    def play(self, start: int, end: int) -> Iterator[Samples]:
        if start < self._position:
            raise ValueError("Pieces must be in ascending order")
        while self._position < end:
            block = self._block if len(self._block) else next(self._decoded, None)
            if block is None:
                raise ValueError("The piece lies beyond the end of this recording")
            taken = block[: end - self._position]
            skipped = max(0, start - self._position)
            self._block = block[len(taken) :]
            self._position += len(taken)
            yield taken[skipped:]

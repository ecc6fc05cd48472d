"""Cutting a recording of any length into pieces, at its pauses."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from media.audio.clips import encode_flac_blocks
from media.audio.damage import Cause, Loss
from media.audio.levels import FRAME, Levels, best_pause, is_silent
from media.audio.mono import SAMPLE_RATE, Samples
from media.audio.source import Seekable
from media.audio.tracks import Track, find_tracks, play

_SEARCH_FRAMES = 30 * SAMPLE_RATE // FRAME
_SLIVER_FRAMES = 10 * SAMPLE_RATE // FRAME
_SILENCE = np.zeros(SAMPLE_RATE, np.float32)


@dataclass(frozen=True)
class Piece:
    index: int
    start_s: float
    end_s: float
    silent: bool
    """True only when the piece certainly holds no speech."""
    track: int = 0
    """Its place in `Survey.tracks`."""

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
    """With the missing end of a file that is cut short."""
    tracks: list[Track]
    pieces: list[Piece]
    """In order of time. All tracks are cut at the same places."""
    losses: list[Loss]
    unread: dict[int, str]
    """Why each audio track that could not be decoded was left out."""


def survey(
    file: Seekable, max_seconds: float, piece_seconds: float, only_track: int | None = None
) -> Survey:
    """Check and measure a recording, and plan pieces that cover it."""
    if piece_seconds < 1:
        raise ValueError("piece_seconds must be at least 1")
    heard, losses, unread = find_tracks(file, max_seconds, only_track)
    samples = max(each.samples for each in heard)
    together = np.sum([each.levels for each in heard], axis=0)
    pieces: list[Piece] = []
    for start, end in _stretches(together, samples, int(piece_seconds * SAMPLE_RATE)):
        frames = slice(start // FRAME, math.ceil(end / FRAME))
        sounding = [at for at, each in enumerate(heard) if not is_silent(each.levels[frames])]
        for track in sounding or [0]:
            times = start / SAMPLE_RATE, end / SAMPLE_RATE
            pieces.append(Piece(len(pieces), *times, silent=not sounding, track=track))
    ends = [samples / SAMPLE_RATE, *(each.end_s for each in losses if each.cause is Cause.CUT)]
    return Survey(max(ends), [each.track for each in heard], pieces, losses, unread)


def read_pieces(
    file: Seekable, tracks: list[Track], pieces: Iterable[Piece]
) -> Generator[tuple[Piece, bytes], None, None]:
    """The FLAC of some of a survey's pieces, given in ascending order.

    It decodes from the start, because seeking in compressed audio is not exact to the sample.
    """
    with ExitStack() as stack:
        readers = [_SampleReader(stack.enter_context(closing(play(file, each)))) for each in tracks]
        for piece in pieces:
            samples = readers[piece.track].play(piece.start_sample, piece.end_sample)
            yield piece, encode_flac_blocks(samples)


def _stretches(levels: Levels, samples: int, max_samples: int) -> Iterator[tuple[int, int]]:
    """The first sample of each, and the one after its last. None is a sliver."""
    max_frames = max_samples // FRAME
    min_frames = min(max_frames // 4, _SLIVER_FRAMES)
    search_frames = min(max_frames // 2, _SEARCH_FRAMES)
    start = 0
    while samples - start * FRAME > max_samples:
        latest = min(start + max_frames, samples // FRAME - min_frames)
        earliest = latest - search_frames
        cut = earliest + best_pause(levels[earliest:latest])
        yield start * FRAME, cut * FRAME
        start = cut
    yield start * FRAME, samples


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
            # A track may end before the others do.
            block = self._block if len(self._block) else next(self._decoded, _SILENCE)
            taken = block[: end - self._position]
            skipped = max(0, start - self._position)
            self._block = block[len(taken) :]
            self._position += len(taken)
            yield taken[skipped:]

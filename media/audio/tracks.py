"""Which of a file's audio tracks and channels to transcribe, each on its own."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from contract.errors import BadInput, LimitExceeded
from media.audio.damage import Loss, merged
from media.audio.decoding import count_tracks, track_blocks
from media.audio.levels import FRAME, Levels, Meter, is_silent
from media.audio.mono import Mixer, Samples
from media.audio.source import Seekable

MOST_TRACKS = 12

Power = NDArray[np.float32]
"""One value for each frame."""

# A line's echo of the other side comes within this many frames.
_ECHO_FRAMES = 12
# Two copies of a sound lie within this many frames of each other, and this factor in power.
_COPY_FRAMES, _COPY_FACTOR = 5, 4
# Ratios of power: 10, 18, 25 and 40 dB.
_LEADS, _DROWNS, _ALONE, _FAINT = 10, 64, 316, 10_000
_LEAST_LEAD_FRAMES = 15
_LEAST_SHARE_ALONE = 0.2


class Track(NamedTuple):
    """What is transcribed on its own: an audio track, or one side of a call."""

    number: int
    channel: int | None = None


@dataclass(frozen=True)
class Heard:
    track: Track
    samples: int
    levels: Levels


def find_tracks(
    file: Seekable, max_seconds: float, only: int | None
) -> tuple[list[Heard], list[Loss], dict[int, str]]:
    """The tracks that have a sound of their own, their losses, and why any could not be read.

    The tracks' levels are all of one length.
    """
    numbers = [only] if only else range(1, count_tracks(file) + 1)
    if len(numbers) > MOST_TRACKS:
        raise BadInput(f"The file has over {MOST_TRACKS} audio tracks: pick one with `track`")
    heard: list[Heard] = []
    losses: list[Loss] = []
    refusals: dict[int, BadInput] = {}
    for number in numbers:
        lost: list[Loss] = []
        try:
            heard += _measured(file, number, max_seconds, lost)
        except LimitExceeded:
            raise
        except BadInput as error:
            refusals[number] = error
        else:
            losses += lost
    if not heard:
        raise next(iter(refusals.values()))
    unread = {number: error.message for number, error in refusals.items()}
    return _distinct(heard) if heard[1:] else heard, merged(losses), unread


def play(file: Seekable, track: Track) -> Generator[Samples, None, None]:
    """As 16 kHz mono, a few seconds at a time."""
    mixer = Mixer()
    with closing(track_blocks(file, track.number, math.inf, [])) as decoded:
        for block in decoded:
            is_side = track.channel is not None and block.shape[1] == 2
            yield _side(block, track.channel or 0) if is_side else mixer.mix(block)


def _measured(file: Seekable, number: int, max_seconds: float, losses: list[Loss]) -> list[Heard]:
    """The audio track, or its two sides if it is a call."""
    mixer, mixed, samples = Mixer(), Meter(), 0
    sides: list[Meter] = []
    for block in track_blocks(file, number, max_seconds, losses):
        mixed.add(mono := mixer.mix(block))
        is_stereo = block.shape[1] == 2
        if is_stereo and not sides:
            sides = [Meter(samples), Meter(samples)]
        for channel, side in enumerate(sides):
            side.add(block[:, channel] if is_stereo else mono)
        samples += len(block)
    if sides:
        left, right = (side.finish() for side in sides)
        if _is_call(left.sum(axis=1), right.sum(axis=1)):
            return [Heard(Track(number, 0), samples, left), Heard(Track(number, 1), samples, right)]
    return [Heard(Track(number), samples, mixed.finish())]


def _is_call(left: Power, right: Power) -> bool:
    """Whether each channel has a sound of its own, which the other does not pick up.

    Two microphones in a room, a voice panned to one side and a delayed copy all fail this.
    """
    louder = np.maximum(left, right)
    loud = louder > np.quantile(louder, 0.98) / _ALONE
    sides = (left, right), (right, left)
    leads = min(np.sum(loud & (own > _LEADS * other)) for own, other in sides)
    alone = sum(np.sum(loud & (own > _ALONE * _peaks(other, _ECHO_FRAMES))) for own, other in sides)
    return bool(leads >= _LEAST_LEAD_FRAMES and alone >= _LEAST_SHARE_ALONE * loud.sum())


def _side(block: Samples, channel: int) -> Samples:
    """One channel, without the echo of the other, which a model would read as speech.

    What is muted is too faint to have been heard in a mix of the two.
    """
    frames = np.pad(block, ((0, -len(block) % FRAME), (0, 0))).reshape(-1, FRAME, 2)
    own, other = (
        _peaks(frames[..., at].var(axis=1), _ECHO_FRAMES) for at in (channel, 1 - channel)
    )
    side: Samples = block[:, channel] * np.repeat(other < _DROWNS * own, FRAME)[: len(block)]
    return side


def _distinct(heard: list[Heard]) -> list[Heard]:
    """Without tracks that are silent, a copy of another, or the mix of others."""
    frames = max(len(each.levels) for each in heard)
    heard = [
        replace(each, levels=np.pad(each.levels, ((0, frames - len(each.levels)), (0, 0))))
        for each in heard
    ]
    kept = [each for each in heard if not is_silent(each.levels)] or heard[:1]
    for one in kept[::-1]:
        others = [each for each in kept if each is not one]
        if others and _is_made_of(one.levels, [each.levels for each in others]):
            kept = others
    # The recording is as long as its longest track, even if that is silent.
    return [replace(each, samples=max(every.samples for every in heard)) for each in kept]


def _is_made_of(levels: Levels, others: list[Levels]) -> bool:
    """Whether some mix of the others is, at every moment, about as loud as this."""
    own, *parts = (_smooth(each.sum(axis=1)) for each in (levels, *others))
    columns = np.stack(parts, axis=1)
    mix = columns @ np.linalg.lstsq(columns, own)[0].clip(min=0).astype(np.float32)
    return all(
        (one <= _COPY_FACTOR * _peaks(other, _COPY_FRAMES) + own.max() / _FAINT).all()
        for one, other in ((own, mix), (mix, own))
    )


def _smooth(power: Power) -> Power:
    smooth: Power = sliding_window_view(np.pad(power, 2), 5).mean(axis=1)
    return smooth


def _peaks(power: Power, reach: int) -> Power:
    """The greatest power within `reach` frames of each."""
    peaks: Power = sliding_window_view(np.pad(power, reach), 2 * reach + 1).max(axis=1)
    return peaks

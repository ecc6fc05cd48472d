"""What loudness tells about speech: where it pauses, and whether there is any."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from media.audio.mono import SAMPLE_RATE, Samples

FRAME = SAMPLE_RATE // 50

Levels = NDArray[np.float32]
"""A row for each frame: the power at 200-1000 Hz and at 1-4 kHz. Hum and most hiss lie outside."""

_WINDOW = np.hanning(FRAME).astype(np.float32)
_SCALE = 2 / (FRAME * float(_WINDOW @ _WINDOW))
_BAND_EDGES = [hertz * FRAME // SAMPLE_RATE for hertz in (200, 1000, 4000)]

_INAUDIBLE = 2.0**-30  # the power of the last bit of 16-bit audio
_FAINT = 1e-4  # -40 dBFS
# Over a fifth of a second, noise stays within this factor of its floor. Syllables do not.
_STEADY = 2.5
_MIN_STEADY_FRAMES = 50
_PAUSE_DEPTH_DB = 45


def measure(samples: Samples) -> Levels:
    """The levels of a whole number of frames."""
    spectrum = np.fft.rfft(samples.reshape(-1, FRAME) * _WINDOW)
    power = spectrum.real**2 + spectrum.imag**2
    return (np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :2] * _SCALE).astype(np.float32)


class Meter:
    """Keeps the levels of a stream of samples: 1.4 MB an hour."""

    def __init__(self, silent_samples: int = 0) -> None:
        """The stream begins after `silent_samples`."""
        self._parts: list[Levels] = [np.zeros((silent_samples // FRAME, 2), np.float32)]
        self._rest: Samples = np.zeros(silent_samples % FRAME, np.float32)

    def add(self, block: Samples) -> None:
        samples = np.concatenate([self._rest, block])
        whole = len(samples) - len(samples) % FRAME
        self._parts.append(measure(samples[:whole]))
        self._rest = samples[whole:]

    def finish(self) -> Levels:
        self.add(np.zeros(-len(self._rest) % FRAME, np.float32))
        return np.concatenate(self._parts)


def is_silent(levels: Levels) -> bool:
    """True for digital silence and faint steady noise. Any doubt is left to the speech model."""
    if levels.max() < _INAUDIBLE:
        return True
    if len(levels) < _MIN_STEADY_FRAMES:
        return False
    smooth = sliding_window_view(levels, 10, axis=0).mean(axis=-1)
    peak = smooth.max(axis=0)
    if peak.sum() > _FAINT:
        return False
    floor = np.sort(smooth, axis=0)[len(smooth) // 4]
    return bool((peak < _STEADY * floor + _INAUDIBLE).all())


def best_pause(levels: Levels) -> int:
    """The frame in the middle of the longest quiet stretch; of equals, the latest."""
    power = np.pad(levels.sum(axis=1), 2, mode="edge")
    decibels = 10 * np.log10(sliding_window_view(power, 5).mean(axis=-1) + _INAUDIBLE)
    # Quiet is relative to this stretch, so that a pause is found above any background.
    loud = np.sort(decibels)[len(decibels) * 9 // 10]
    floor = max(decibels.min(), loud - _PAUSE_DEPTH_DB)
    quiet = decibels <= floor + (loud - floor) / 4
    edges = np.flatnonzero(np.diff(quiet, prepend=False, append=False))
    starts, ends = edges[::2][::-1], edges[1::2][::-1]
    longest = (ends - starts).argmax()
    return int(starts[longest] + ends[longest]) // 2

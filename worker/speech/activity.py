"""Where a recording has speech, and where to cut it into Whisper's windows. Times are seconds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from faster_whisper.vad import get_vad_model
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from media.audio import SAMPLE_RATE

Samples = NDArray[np.float32]

WINDOW_S = 30

_FRAME = 512
_FRAME_S = _FRAME / SAMPLE_RATE
_BLOCK_FRAMES = 4000
_LEAD_IN_FRAMES = 16
# Lower than Silero's usual 0.5: a false alarm costs a window, a miss costs words.
_THRESHOLD = 0.35
_MARGIN_S = 1.0
_MOST_GAIN = 100


class Span(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Activity:
    def __init__(self, audio: Samples, check: Callable[[], None] = lambda: None) -> None:
        self._duration = len(audio) / SAMPLE_RATE
        blocks = []
        for start in range(0, len(audio), _BLOCK_FRAMES * _FRAME):
            check()
            blocks.append(_speech_probabilities(audio[start : start + _BLOCK_FRAMES * _FRAME]))
        self._probabilities = np.concatenate(blocks)
        self._speech_at = np.flatnonzero(self._probabilities >= _THRESHOLD) * _FRAME_S

    def speech_seconds(self, span: Span) -> float:
        return len(self._within(span)) * _FRAME_S

    def trim(self, span: Span, margin: float) -> Span:
        """The span without the silence at its ends."""
        speech = self._within(span)
        if not len(speech):
            return span
        first, last = float(speech[0]), float(speech[-1]) + _FRAME_S
        return Span(max(span.start, first - margin), min(span.end, last + margin))

    def windows(self, longest_s: float = WINDOW_S) -> list[Span]:
        """Spans that hold all the speech and meet only in pauses.

        Each is one unbroken stretch of the recording, so that the model hears the faint words
        that the detector missed between louder ones.
        """
        windows: list[Span] = []
        rest = Span(0, self._duration)
        while self.speech_seconds(rest):
            window = self.trim(rest, _MARGIN_S)
            if window.seconds > longest_s:
                cut = self.pause(Span(window.start + longest_s / 2, window.start + longest_s))
                window = self.trim(Span(window.start, cut), _MARGIN_S)
            windows.append(window)
            rest = Span(window.end, self._duration)
        return windows

    def pause(self, span: Span) -> float:
        """The best moment to cut in `span`: a long pause, and a late one among equals."""
        first, last = math.ceil(span.start / _FRAME_S), int(span.end / _FRAME_S)
        speech = self._probabilities[first:last]
        cost = np.linspace(0.1, 0, len(speech))
        for width in (3, 15):
            cost += sliding_window_view(np.pad(speech, width // 2, "maximum"), width).mean(axis=1)
        return (first + int(cost.argmin())) * _FRAME_S

    def _within(self, span: Span) -> NDArray[np.floating]:
        first, last = np.searchsorted(self._speech_at, span)
        return self._speech_at[first:last]


def _speech_probabilities(audio: Samples) -> Samples:
    count = math.ceil(len(audio) / _FRAME)
    # The detector needs a run-up, or it misses a word that starts with the recording.
    lead_in = _LEAD_IN_FRAMES * _FRAME
    frames = np.pad(audio, (lead_in, (count + 1) * _FRAME - len(audio))).reshape(-1, _FRAME)
    # It is also deaf to quiet voices, so each second or so is brought to one level.
    peaks = sliding_window_view(np.pad(np.abs(frames).max(axis=1), 32), 65).max(axis=1)
    frames *= (0.5 / np.maximum(peaks, 0.5 / _MOST_GAIN))[:, None]
    probabilities: Samples = get_vad_model()(frames.ravel()).ravel()
    return probabilities[_LEAD_IN_FRAMES : _LEAD_IN_FRAMES + count]

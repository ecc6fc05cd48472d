"""Where a recording has speech, and where to cut it into windows. Times are seconds."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.speech.detector import FRAME

WINDOW_S = 30
WORD_S = 0.25
"""The least speech that the detector finds in a short word."""

_FRAME_S = FRAME / SAMPLE_RATE
# Lower than Silero's usual 0.5: a false alarm costs a window, a miss costs words.
_THRESHOLD = 0.35
# Clear speech gets over 0.9. A voice without its low tones, as on a telephone, may get half of
# that at best, and then a much lower probability is speech too.
_HESITANT = 0.6
_HESITANT_THRESHOLD = 0.1
_LEAST_HESITANT_S = 1
_MARGIN_S = 1.0
_TURN_PAUSE_S = 0.5


class Span(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Activity:
    """Of as much of a recording as has been added."""

    def __init__(self) -> None:
        self._samples = 0
        self._probabilities = np.empty(0, np.float32)
        self._speech_at = np.empty(0)

    @property
    def duration(self) -> float:
        return self._samples / SAMPLE_RATE

    def add(self, probabilities: Samples, samples: int) -> None:
        heard = probabilities[probabilities >= _THRESHOLD]
        hesitates = len(heard) * _FRAME_S >= _LEAST_HESITANT_S and np.median(heard) < _HESITANT
        threshold = _HESITANT_THRESHOLD if hesitates else _THRESHOLD
        frames = len(self._probabilities) + np.flatnonzero(probabilities >= threshold)
        self._speech_at = np.concatenate([self._speech_at, frames * _FRAME_S])
        self._probabilities = np.concatenate([self._probabilities, probabilities])
        self._samples += samples

    def speech_seconds(self, span: Span) -> float:
        return len(self._within(span)) * _FRAME_S

    def probability(self, span: Span) -> float:
        """That of speech, on average."""
        first = min(int(span.start / _FRAME_S), len(self._probabilities) - 1)
        return float(self._probabilities[first : int(span.end / _FRAME_S) + 1].mean())

    def runs(self, span: Span, pause_s: float) -> list[Span]:
        """The span's speech, parted by each pause of `pause_s` or more."""
        speech = self._within(span)
        runs = np.split(speech, np.flatnonzero(np.diff(speech) - _FRAME_S >= pause_s) + 1)
        return [Span(float(run[0]), float(run[-1]) + _FRAME_S) for run in runs if len(run)]

    def utterances(self, span: Span) -> list[Span]:
        """The span, cut in the middle of each pause in which another person may have begun."""
        cuts = [(one.end + two.start) / 2 for one, two in pairwise(self.runs(span, _TURN_PAUSE_S))]
        return [Span(*each) for each in pairwise([span.start, *cuts, span.end])]

    def trim(self, span: Span, margin: float = _MARGIN_S) -> Span:
        """The span without the silence at its ends."""
        speech = self._within(span)
        if not len(speech):
            return span
        first, last = float(speech[0]), float(speech[-1]) + _FRAME_S
        return Span(max(span.start, first - margin), min(span.end, last + margin))

    def windows(self, rest: Span, longest_s: float, is_whole: bool) -> tuple[list[Span], Span]:
        """Spans that hold the speech of `rest` and meet only in pauses, and what is left of it.

        Each is one unbroken stretch of the recording, so that the model hears the faint words
        that the detector missed between louder ones. Until the recording is whole, a window that
        more speech could change is left.
        """
        windows: list[Span] = []
        while self.speech_seconds(rest):
            window = self.trim(rest)
            if window.seconds > longest_s:
                cut = self.pause(Span(window.start + longest_s / 2, window.start + longest_s))
                window = self.trim(Span(window.start, cut))
            elif not is_whole and rest.end <= window.start + longest_s:
                return windows, Span(window.start, rest.end)
            windows.append(window)
            rest = Span(window.end, rest.end)
        return windows, Span(max(rest.start, rest.end - _MARGIN_S), rest.end)

    def halves(self, span: Span) -> list[Span]:
        """The span, cut at the best pause in its middle third."""
        cut = self.pause(Span(span.start + span.seconds / 3, span.end - span.seconds / 3))
        return [Span(span.start, cut), Span(cut, span.end)]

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

"""What Whisper's logic asks of the library that runs its layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from worker.engines.speech.activity import WINDOW_S

FRAMES_PER_S = 100
TICK_S = 0.02
"""The step of Whisper's timestamps, and of its encoder's output."""
TICKS = round(WINDOW_S / TICK_S)
SLICE_S = 2
"""The parts of a window that each get a guess at their language."""
SLICE_TICKS = round(SLICE_S / TICK_S)
CONTEXT = 448
"""Tokens in a prompt and its text together."""
BEAMS = 5
NO_REPEAT_TOKENS = 4


class Features(NamedTuple):
    spectrum: NDArray[np.float32]
    """Log-mel: a row for each bin, and a column for each frame."""
    frames: int
    """What zeros are to pad it to."""


@dataclass(frozen=True, eq=False)
class Encoding:
    states: Any
    """In the network's own form, and on its device."""
    ticks: int = TICKS
    audio_s: float = WINDOW_S
    """The rest is padding."""

    @property
    def is_fitted(self) -> bool:
        return self.ticks < TICKS


@dataclass(frozen=True, eq=False)
class Search:
    """A window to decode: by beam search, or with a temperature as the best of five samples."""

    encoding: Encoding
    prompt: list[int]
    temperature: float = 0
    no_repeats: bool = False
    """Whether a run of NO_REPEAT_TOKENS may come only once."""
    is_hopeless: Callable[[list[int]], bool] = lambda tokens: False
    """Whether the text so far is already a failure, such as a loop.

    If so, a network may stop early and return it.
    """
    usual_tokens: int = CONTEXT
    """The least number of tokens at which that check is worth making."""

    @property
    def most_tokens(self) -> int:
        return min(CONTEXT // 2, CONTEXT - len(self.prompt))


class Hypothesis(NamedTuple):
    tokens: list[int]
    logprob: float
    """Of all the tokens together, and of the one that ends them."""
    no_speech_prob: float


class KnownText(NamedTuple):
    """A window's words, to find the times of."""

    encoding: Encoding
    opening: list[int]
    tokens: list[int]
    ticks: int
    """The length of the audio, without its padding."""


class Alignment(NamedTuple):
    ticks: list[int]
    """When each token starts, and then when the last one ends."""
    probabilities: list[float]


class Network(Protocol):
    mel_bins: int
    multilingual: bool
    encoder_batch: int
    decoder_batch: int
    has_spare_time: bool
    """Whether the device is fast enough to start work that may turn out not to be needed."""

    def encode(self, windows: list[Features]) -> Sequence[Encoding]: ...

    def detect_language(self, encoding: Encoding) -> tuple[str, float]:
        """The likeliest language's token, and its probability."""

    def slice_languages(self, encoding: Encoding) -> list[tuple[str, float]]:
        """The same for each slice of the audio, with the decoder shown only that slice's states."""

    def generate(self, searches: list[Search]) -> Sequence[Hypothesis | None]:
        """None for a search that has not ended. It goes on if the next call has it too."""

    def align(self, texts: list[KnownText]) -> Sequence[Alignment]: ...

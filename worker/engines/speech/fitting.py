"""The fitted window: encoding only as much as a clip needs.

Whisper was trained on 30 seconds, padding included, and its decoder loops or stops early when the
padding is missing. But padding encodes much alike after any speech. So it is encoded once, after a
stock recording, and lent to every fitted window.
"""

import math
from pathlib import Path

from media.audio.clips import Samples, decode
from worker.engines.speech.activity import WINDOW_S
from worker.models.store import Model
from worker.settings import Device

# The models that lose no accuracy with a fitted window, even in noise. whisper-base and turbo do
# lose some.
CHECKED_MODELS = ("openai/whisper-small",)

LONGEST_CUT_S = 20
"""Attention costs the square of a window's length, so long recordings are cut shorter."""
PADDING_STEP = 4
"""Neighbouring frames of padding are alike, so the decoder needs only one in this many."""

_MARGIN_S = 2
_SHORTEST_S = 6


def may_fit(model: Model, device: Device) -> bool:
    """Never on a GPU, where the encoder is cheap and nothing was measured."""
    return device == "cpu" and model.name in CHECKED_MODELS


def fitted_seconds(seconds: float) -> int:
    return min(WINDOW_S, max(_SHORTEST_S, math.ceil(seconds + _MARGIN_S)))


def stock_speech() -> Samples:
    """A synthetic sentence played backwards, so that it has no word to lend to a transcript.

    Padding that follows silence would tell the decoder that nobody spoke.
    """
    with Path(__file__).with_name("backwards.ogg").open("rb") as file:
        return decode(file, _SHORTEST_S)

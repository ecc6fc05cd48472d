"""Silero's voice detector: the probability of speech in each frame of a block of samples."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from contract.runtime.folders import cache_folder
from media.audio.clips import Samples
from worker.engines.onnx_sessions import onnx_session

FRAME = 512
BLOCK_SAMPLES = 1000 * FRAME
"""What the detector takes at once. Blocks need nothing of each other's results."""

_OVERLAP = 64
_LEAD_IN_FRAMES = 16
_MOST_GAIN = 100


def speech_probabilities(block: Samples, before: Samples) -> Samples:
    """`before` is the block that this one follows, or empty."""
    count = math.ceil(len(block) / FRAME)
    # The detector needs a run-up, or it misses a word that starts with the block.
    lead_in = before[-_LEAD_IN_FRAMES * FRAME :]
    ends = _LEAD_IN_FRAMES * FRAME - len(lead_in), count * FRAME - len(block)
    frames = np.pad(np.concatenate([lead_in, block]), ends).reshape(-1, FRAME)
    # It is also deaf to quiet voices, so each second or so is brought to one level.
    peaks = sliding_window_view(np.pad(np.abs(frames).max(axis=1), 32), 65).max(axis=1)
    frames *= (0.5 / np.maximum(peaks, 0.5 / _MOST_GAIN))[:, None]
    overlaps = np.pad(frames[:-1, -_OVERLAP:], ((1, 0), (0, 0)))
    state = np.zeros((1, 1, 128), np.float32)
    inputs = {"input": np.hstack([overlaps, frames]), "h": state, "c": state}
    probabilities: Samples = _session().run(None, inputs)[0]
    return probabilities[_LEAD_IN_FRAMES:]


def detector_file() -> Path:
    """Kept in the cache, since importing `onnx` to make it takes longer than loading Whisper."""
    file = cache_folder() / "models" / "silero-v6-1.onnx"
    if not file.exists():
        from worker.models.convert.detector import write_detector

        write_detector(file)
    return file


@cache
def _session() -> Any:
    return onnx_session(detector_file(), threads=1, keep_buffers=False)

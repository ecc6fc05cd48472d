"""Samples as the spectrum that Whisper's encoder reads."""

from functools import cache

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor

from media.audio.clips import Samples
from worker.engines.speech.activity import WINDOW_S
from worker.engines.speech.network import FRAMES_PER_S, Features

_FRAME_SAMPLES = 400
_extractor = cache(FeatureExtractor)


def log_mel(audio: Samples, bins: int, seconds: int = WINDOW_S) -> Features:
    spectrum = _extractor(bins)(np.pad(audio, (0, max(0, _FRAME_SAMPLES - len(audio)))))[:, :-1]
    frames = seconds * FRAMES_PER_S
    return Features(np.ascontiguousarray(spectrum[:, :frames], np.float32), frames)

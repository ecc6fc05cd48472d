"""Long recordings, made of the speech sets."""

from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.word_errors import LONG_SET, SHORT_SETS, read_clips
from tests.support import audio


def recording(data: Path, language: str, minutes: float) -> tuple[np.ndarray, str]:
    """The language's recordings end to end, readings first, and their text.

    They last about seven minutes. Each further round is 5% faster, so that no audio comes twice.
    """
    clips = [clip for clip in read_clips(data, LONG_SET, *SHORT_SETS) if clip.language == language]
    parts, texts = [], []
    for turn in count():
        rounds, index = divmod(turn, len(clips))
        samples = audio.samples(clips[index].path)
        times = np.arange(0, len(samples) - 1, 1.05**rounds)
        parts.append(np.interp(times, np.arange(len(samples)), samples / np.abs(samples).max() / 2))
        texts.append(clips[index].text)
        if sum(map(len, parts)) >= minutes * 60 * audio.RATE:
            break
    return np.concatenate(parts), " ".join(texts)

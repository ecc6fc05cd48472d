"""pyannote's segmentation: which of up to three people speak in each frame of ten seconds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from media.audio.mono import SAMPLE_RATE, Samples

WINDOW = 10 * SAMPLE_RATE
FRAME = 270
FRAMES = 589
_STEP_FRAMES = FRAMES // 2
# A frame is computed from 991 samples, and stands for the 270 in their middle.
_FIRST_SAMPLE = (991 - FRAME) // 2
# The model's classes: nobody, each of three people alone, and each pair.
_SPEAKING = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], bool
)
CLASSES = len(_SPEAKING)


@dataclass(frozen=True)
class Window:
    start: int
    """In samples."""
    own: slice
    """The frames that are nearer its middle than any other window's, where it is most right."""


def windows(samples: int) -> list[Window]:
    """They overlap by half, and their own frames tile the audio."""
    frames = max(0, samples - _FIRST_SAMPLE) // FRAME
    last = max(0, frames - FRAMES)
    starts = [*range(0, last, _STEP_FRAMES), last]
    borders = [0, *((a + b + FRAMES) // 2 for a, b in pairwise(starts)), frames]
    return [
        Window(start * FRAME, slice(borders[index] - start, borders[index + 1] - start))
        for index, start in enumerate(starts)
    ]


def frames_at(samples: NDArray[np.intp]) -> NDArray[np.intp]:
    """The frames that hold these positions in a window."""
    return np.clip((samples - _FIRST_SAMPLE) // FRAME, 0, FRAMES - 1)


def speaking(session: Any, heard: Samples) -> NDArray[np.bool_]:
    """A row for each person, and a column for each frame. Each window has its own order of rows."""
    batch = np.pad(heard, (0, WINDOW - len(heard)))[None, None]
    scores = session.run(None, {session.get_inputs()[0].name: batch})[0][0]
    rows: NDArray[np.bool_] = _SPEAKING[scores.argmax(axis=1)].T
    return rows

"""One window's speech as short turns, each with a voiceprint."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contract.voices import Turn
from media.audio.mono import Samples
from worker.engines.speakers import embedding, segmentation
from worker.engines.speakers.segmentation import Window

Frames = NDArray[np.intp]

# In the embedding model's frames, of 10 ms.
_PAUSE = 25
_LONGEST_TURN = 300
_ENOUGH = 100
_LEAST = 30


def turns(segmenter: Any, embedder: Any, audio: Samples, window: Window) -> list[list[Turn]]:
    """The turns in the window's own part, in a list for each person whom it tells apart."""
    heard = audio[window.start : window.start + segmentation.WINDOW]
    features = embedding.filterbank(heard)
    frames = segmentation.frames_at(np.arange(len(features)) * embedding.FRAME)
    speaking = segmentation.speaking(segmenter, heard)[:, frames]
    own = (frames >= window.own.start) & (frames < window.own.stop)
    alone = speaking.sum(axis=0) == 1

    @cache
    def voiceprint(chosen: tuple[int, ...]) -> list[float]:
        return list(embedding.voiceprint(embedder, features[list(chosen)]).tolist())

    def person(speaks: NDArray[np.bool_]) -> Iterator[Turn]:
        spoken = np.flatnonzero(speaks)
        # The segmentation can miss a change of speaker at a pause, so each run is heard apart.
        for run in np.split(spoken, np.flatnonzero(np.diff(spoken) > _PAUSE) + 1):
            if not len(owned := run[own[run]]):
                continue
            clear = run[alone[run]]
            if len(clear) < _ENOUGH:
                clear = spoken[alone[spoken]]
            for part in np.array_split(owned, -(-len(owned) // _LONGEST_TURN)):
                chosen = _around(clear if len(clear) >= _LEAST else spoken, part)
                first = window.start // embedding.FRAME
                yield Turn(
                    start=(first + part[0]) / 100,
                    end=(first + part[-1] + 1) / 100,
                    voiceprint=voiceprint(tuple(chosen)),
                    clear_s=alone[chosen].sum() / 100,
                )

    return [found for speaks in speaking if (found := list(person(speaks)))]


def _around(frames: Frames, part: Frames) -> Frames:
    """As many of the frames as a voiceprint takes, nearest the middle of the part."""
    middle = int(np.searchsorted(frames, part[len(part) // 2]))
    first = max(0, min(middle - embedding.FRAMES // 2, len(frames) - embedding.FRAMES))
    return frames[first : first + embedding.FRAMES]

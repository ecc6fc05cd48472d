"""A recording as windows, each given as soon as its end is known.

Decoding and voice detection run a few blocks ahead of the windows that are asked for.
So the model starts before the file has been read, and a window is held only while it has room.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Executor
from typing import NamedTuple, Self

import numpy as np

from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.speech.activity import WINDOW_S, Activity, Span
from worker.engines.speech.detector import BLOCK_SAMPLES, speech_probabilities

# Detection takes a few times as long as decoding, so this many keep up with one decoder.
_BLOCKS_AHEAD = 8


class Window(NamedTuple):
    span: Span
    samples: Samples

    def part(self, span: Span) -> Self:
        start, end = (_sample(time) - _sample(self.span.start) for time in span)
        return self._replace(span=span, samples=self.samples[start:end])

    def followed_by(self, other: Self) -> Self:
        span = Span(self.span.start, other.span.end)
        return self._replace(span=span, samples=np.concatenate([self.samples, other.samples]))


async def read_windows(
    blocks: AsyncIterator[Samples],
    activity: Activity,
    longest_cut_s: float,
    pool: Executor,
    longest_whole_s: float = WINDOW_S,
) -> AsyncIterator[Window]:
    """Fills `activity` as it goes. `longest_cut_s` applies unless one window holds it all."""
    held = Window(Span(0, 0), np.empty(0, np.float32))
    async for block, probabilities, is_last in _detected(blocks, pool):
        activity.add(probabilities, len(block))
        held = Window(
            Span(held.span.start, activity.duration), np.concatenate([held.samples, block])
        )
        longest_s = longest_cut_s if activity.duration > longest_whole_s else longest_whole_s
        spans, rest = activity.windows(held.span, longest_s, is_last)
        for span in spans:
            yield held.part(span)
        held = held.part(rest)


async def _detected(
    blocks: AsyncIterator[Samples], pool: Executor
) -> AsyncIterator[tuple[Samples, Samples, bool]]:
    """Each block, its probabilities of speech, and whether it is the last."""
    ahead: deque[tuple[Samples, asyncio.Future[Samples]]] = deque()
    before = np.empty(0, np.float32)
    async for block in blocks:
        detecting = asyncio.wrap_future(pool.submit(speech_probabilities, block, before))
        ahead.append((block, detecting))
        before, is_read = block, len(block) < BLOCK_SAMPLES
        while ahead and (is_read or len(ahead) >= _BLOCKS_AHEAD or ahead[0][1].done()):
            oldest, detecting = ahead.popleft()
            yield oldest, await detecting, is_read and not ahead


def _sample(time: float) -> int:
    return round(time * SAMPLE_RATE)

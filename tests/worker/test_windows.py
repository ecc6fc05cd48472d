"""Cutting a recording into windows while it is still being read."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from faster_whisper.vad import get_vad_model

from tests.support import audio
from worker.speech.activity import WINDOW_S, Activity, Span
from worker.speech.detector import BLOCK_SAMPLES, FRAME, speech_probabilities
from worker.speech.windows import read_windows


@pytest.fixture(scope="module")
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


def test_the_rearranged_detector_gives_the_published_ones_probabilities():
    frames = audio.speech(8)[0][: 200 * FRAME].reshape(-1, FRAME)
    recording = np.clip(4 * frames, -0.5, 0.5).ravel()  # at the level that it would be brought to
    published = get_vad_model()(np.pad(recording, (16 * FRAME, FRAME)))[16:-1]
    assert published.min() < 0.2 < 0.9 < published.max()
    assert speech_probabilities(recording, recording[:0]) == pytest.approx(published, abs=1e-4)


async def windows_of(parts, pool):
    activity = Activity()
    return [window async for window in read_windows(parts, activity, WINDOW_S, pool)], activity


@pytest.mark.parametrize(
    "make",
    [
        lambda: audio.speech(200, pause_s=0.2)[0],
        lambda: audio.speech(70)[0][: 2 * BLOCK_SAMPLES],
        lambda: np.concatenate([audio.silence(31.5), audio.speech(9)[0]] * 3),
    ],
    ids=["unbroken", "whole blocks", "speech at a block's start"],
)
async def test_windows_hold_all_the_speech_and_meet_in_pauses(pool, make):
    recording = make()
    windows, activity = await windows_of(np.array_split(recording, 7), pool)
    assert activity.duration == len(recording) / audio.RATE
    assert all(0 < window.span.seconds <= WINDOW_S for window in windows)
    assert all(one.span.end <= other.span.start for one, other in pairwise(windows))
    covered = sum(activity.speech_seconds(window.span) for window in windows)
    assert covered == pytest.approx(activity.speech_seconds(Span(0, activity.duration)))
    for window in windows:
        start, end = (round(time * audio.RATE) for time in window.span)
        assert np.array_equal(window.samples, recording[start:end])
        assert window is windows[-1] or np.abs(recording[end - 400 : end + 400]).max() < 0.02


async def test_the_first_window_comes_before_the_recording_has_been_read(pool):
    minute, read = audio.speech(60)[0], []

    def hour():
        for _ in range(60):
            read.append(1)
            yield minute

    await anext(read_windows(hour(), Activity(), WINDOW_S, pool))
    assert len(read) < 8

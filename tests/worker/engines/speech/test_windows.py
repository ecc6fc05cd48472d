"""Cutting a recording into windows while it is still being read."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import numpy as np
import psutil
import pytest
from faster_whisper.vad import get_vad_model

from contract.errors import BadInput, LimitExceeded
from media.audio.clips import decode
from tests.support import audio
from worker.engines.speech.activity import WINDOW_S, Activity, Span
from worker.engines.speech.decoders import Decoders
from worker.engines.speech.detector import BLOCK_SAMPLES, FRAME, speech_probabilities
from worker.engines.speech.windows import read_windows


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


@pytest.mark.parametrize(("best", "frames"), [(0.45, 200), (0.95, 100)])
def test_faint_signs_of_speech_count_where_the_detector_is_never_sure(best, frames):
    activity = Activity()
    activity.add(np.repeat(np.float32([best, 0.2, 0.02]), 100), 300 * FRAME)
    assert activity.speech_seconds(Span(0, 10)) == pytest.approx(frames * FRAME / audio.RATE)


@pytest.fixture(scope="module")
def decoders():
    with closing(Decoders(threads=2, max_seconds=300, block_samples=BLOCK_SAMPLES)) as decoders:
        yield decoders


@pytest.mark.parametrize(
    "make",
    [
        lambda: audio.speech(200, pause_s=0.2)[0],
        lambda: audio.speech(70)[0][: 2 * BLOCK_SAMPLES],
        lambda: np.concatenate([audio.silence(31.5), audio.speech(9)[0]] * 3),
    ],
    ids=["unbroken", "whole blocks", "speech at a block's start"],
)
async def test_windows_hold_all_the_speech_and_meet_in_pauses(decoders, pool, make):
    content, activity = audio.wav(make()), Activity()
    recording = decode(io.BytesIO(content), 300)
    reading = read_windows(decoders.blocks(content), activity, WINDOW_S, pool)
    windows = [window async for window in reading]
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
    block, read = audio.speech(40)[0][:BLOCK_SAMPLES], []

    async def hour():
        for _ in range(110):
            read.append(1)
            yield block

    await anext(read_windows(hour(), Activity(), WINDOW_S, pool))
    assert len(read) < 10


async def lengths(blocks):
    return [len(block) async for block in blocks]


async def test_recordings_take_turns_in_one_process_and_a_bad_one_fails_alone(decoders):
    long = decoders.blocks(audio.wav(audio.silence(70)))
    assert len(await anext(long)) == BLOCK_SAMPLES
    assert await lengths(decoders.blocks(audio.wav(audio.silence(1)))) == [audio.RATE]
    with pytest.raises(BadInput, match="not audio") as refusal:
        await lengths(decoders.blocks(b"not audio at all" * 100))
    assert refusal.value.code == "INVALID_AUDIO"
    with pytest.raises(LimitExceeded, match="300 seconds"):
        await lengths(decoders.blocks(audio.wav(audio.silence(301))))
    assert await lengths(long) == [BLOCK_SAMPLES, 6 * audio.RATE]


async def test_a_decoder_that_dies_fails_only_the_recording_that_it_was_working_on():
    before = set(psutil.Process().children())
    with closing(Decoders(threads=1, max_seconds=300, block_samples=audio.RATE)) as decoders:
        content = audio.wav(audio.faint_noise(2.5))
        first = await anext(bystander := decoders.blocks(content))
        [child] = set(psutil.Process().children()) - before
        child.suspend()
        culprit = asyncio.create_task(lengths(decoders.blocks(content)))
        await asyncio.sleep(0.5)
        child.kill()
        with pytest.raises(ChildProcessError):
            await culprit
        whole = np.concatenate([first, *[block async for block in bystander]])
        assert np.array_equal(whole, decode(io.BytesIO(content), 300))
    assert set(psutil.Process().children()) <= before

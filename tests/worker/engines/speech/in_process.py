"""Speech engines in the tests' own process."""

import asyncio
import os

import pytest

from contract.modules.asr_engine import AsrOptions
from contract.runtime.gpu import has_gpu
from tests.support import audio
from worker.engines.base import Control
from worker.engines.speech.whisper import Whisper

BEST_DEVICE = "cuda" if has_gpu(os.environ) else "cpu"
needs_gpu = pytest.mark.skipif(BEST_DEVICE == "cpu", reason="needs a GPU")

# One for all calls, since an engine's semaphores belong to the first loop that waits for them.
_LOOP = asyncio.new_event_loop()
run = _LOOP.run_until_complete


def transcribe(engine, recording, control=None, **options):
    return run(engine.transcribe(audio.wav(recording), AsrOptions(**options), control or Control()))


def change_decodings(monkeypatch, change):
    """`change` takes what the model wrote for one window, and the tokenizer. Gives the searches."""
    generate, made = Whisper._generate, []

    async def changed(self, searches, task, control):
        decodings = await generate(self, searches, task, control)
        made.extend(searches)
        return [change(found, task.tokenizer) for found in decodings]

    monkeypatch.setattr(Whisper, "_generate", changed)
    return made

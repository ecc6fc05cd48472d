"""A piece of a recording in, and its turns out."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import numpy as np

from contract.voices import SealedVoices, Turn, Voices
from worker.engines.base import Answer, Control, Host
from worker.engines.speakers import models
from worker.engines.speakers.segmentation import WINDOW, Window, windows
from worker.engines.speakers.turns import turns
from worker.engines.speech.decoders import Decoders

# A piece is held whole. The daemon's are half this long at most.
_LONGEST_PIECE_S = 600
_PIECES_AT_ONCE = 2


class Listener:
    def __init__(self, host: Host) -> None:
        self._models = models.load(host.settings.speaker_model, host.device)
        self._decoders = Decoders(1, _LONGEST_PIECE_S, WINDOW)
        self._pool = ThreadPoolExecutor(host.settings.threads, "speakers")
        self._places = asyncio.Semaphore(_PIECES_AT_ONCE)

    async def voices(self, piece: bytes, key: str, control: Control) -> Answer:
        loop, loaded = asyncio.get_running_loop(), self._models

        def hear(window: Window) -> list[list[Turn]]:
            control.check()
            return turns(loaded.segmenter, loaded.embedder, audio, window)

        async with self._places, aclosing(self._decoders.blocks(piece)) as blocks:
            control.begin()
            audio = np.concatenate([block async for block in blocks])
            heard = await asyncio.gather(
                *(loop.run_in_executor(self._pool, hear, each) for each in windows(len(audio)))
            )
        groups = [group for found in heard for group in found]
        voices = Voices(groups=groups, space=loaded.model.revision)
        return Answer(SealedVoices.of(voices, key).model_dump(), loaded.model)

    def close(self) -> None:
        self._pool.shutdown()
        self._decoders.close()

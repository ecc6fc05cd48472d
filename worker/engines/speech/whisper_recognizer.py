"""Whisper as a recognizer of whole recordings, and of the windows that Parakeet passes on."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import tokenizers

from contract.errors import Unsupported
from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.base import Control
from worker.engines.speech import fitting
from worker.engines.speech.activity import WINDOW_S
from worker.engines.speech.draft import Draft
from worker.engines.speech.languages import Guess
from worker.engines.speech.network import Network
from worker.engines.speech.transcription import Transcription, Turn
from worker.engines.speech.whisper import MAX_PROMPT_TOKENS, Whisper, is_turbo
from worker.engines.speech.windows import Window, read_windows
from worker.models.store import Model
from worker.settings import Device

_SILENCE = np.zeros(SAMPLE_RATE, np.float32)
_GROUP_WINDOWS = 4
"""Windows of one recording that go through the steps together. Twice as many when fitted."""


class Doubt(NamedTuple):
    """Speech that another model could not be trusted with."""

    window: Window
    was_skipped: bool
    """Whether that model found no words here, though it did on either side. It may be noise."""


class WhisperRecognizer:
    def __init__(
        self,
        model: Model,
        network: Network,
        vocabulary: tokenizers.Tokenizer,
        device: Device,
        pool: Executor,
    ) -> None:
        self.model = model
        self.batch = network.decoder_batch
        self.translates = not is_turbo(model.folder)
        self._pool = pool
        self._whisper = Whisper(network, vocabulary, pool)
        self._fits = fitting.may_fit(model, device)
        self._groups = asyncio.Semaphore(max(2, self.batch))
        if device == "cuda":  # a GPU's faults show only when it is used
            asyncio.run(self._try_each_step())
        elif self._fits:
            asyncio.run(self._make_padding())

    async def transcribe(self, blocks: AsyncIterator[Samples], draft: Draft) -> None:
        options = draft.options
        if len(self._whisper.hint_tokens(options.prompt)) > MAX_PROMPT_TOKENS:
            message = f"Only the last {MAX_PROMPT_TOKENS} tokens of the prompt were used"
            draft.warnings["PROMPT_TRUNCATED"] = message
        run, fit = self._begin(draft), self._fits and options.task == "transcribe"
        cut_s = fitting.LONGEST_CUT_S if fit else WINDOW_S
        windows = read_windows(run.previewing(blocks), draft.activity, cut_s, self._pool)
        await run.finish(_grouped(windows, _GROUP_WINDOWS * (1 + fit)), fit, self._groups)

    async def read(self, doubts: list[Doubt], draft: Draft) -> None:
        """Neighbours are read as one, in windows as long as those that Whisper cuts for itself."""
        is_cut = self._fits and draft.activity.duration > WINDOW_S
        longest_s = fitting.LONGEST_CUT_S if is_cut else WINDOW_S
        joined = doubts[:1]
        for doubt in doubts[1:]:
            last, span = joined[-1].window, doubt.window.span
            if last.span.end == span.start and span.end - last.span.start <= longest_s:
                joined[-1] = Doubt(last.followed_by(doubt.window), was_skipped=False)
            else:
                joined.append(doubt)
        turns = [Turn(window, self._fits, redos=was_skipped) for window, was_skipped in joined]
        await self._begin(draft).transcribe(turns)

    async def listen(self, window: Window, draft: Draft) -> Guess:
        """The window's language, for about half the cost of its words."""
        draft.models[self.model.name] = None
        encoding = await self._whisper.encode(window.samples, self._fits, draft.control)
        return await self._whisper.detect_language(encoding)

    def close(self) -> None:
        self._whisper.close()

    def _begin(self, draft: Draft) -> Transcription:
        if (language := draft.options.language) and not self._whisper.knows(language):
            raise Unsupported(f"{self.model.name} does not know the language {language}")
        draft.models[self.model.name] = None
        return Transcription(self._whisper, self.model.name, draft)

    async def _make_padding(self) -> None:
        """Or the first fitted window would wait for it."""
        await self._whisper.detect_language(await self._whisper.encode(_SILENCE, True, Control()))

    async def _try_each_step(self) -> None:
        whisper, control = self._whisper, Control()
        task = whisper.task("en")
        encoding = await whisper.encode(_SILENCE, False, control)
        await whisper.decode([(encoding, task)], control)
        await whisper.align(encoding, task, task.tokenizer.encode(" Hello."), control)


async def _grouped(windows: AsyncIterator[Window], size: int) -> AsyncIterator[list[Window]]:
    group = []
    async for window in windows:
        group.append(window)
        if len(group) == size:
            yield group
            group = []
    if group:
        yield group

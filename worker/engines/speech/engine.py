"""The speech engine: a recording and options in, a transcript out."""

import asyncio
import math
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import numpy as np
import tokenizers
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens

from contract.base import Notice
from contract.errors import Unsupported
from contract.modules.asr_engine import AsrOptions, Transcript
from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.base import Answer, Control
from worker.engines.speech import fitting
from worker.engines.speech.activity import WINDOW_S, Activity
from worker.engines.speech.converted import ConvertedNetwork
from worker.engines.speech.decoders import Decoders
from worker.engines.speech.detector import BLOCK_SAMPLES, speech_probabilities
from worker.engines.speech.network import Network
from worker.engines.speech.transcription import Transcription
from worker.engines.speech.whisper import MAX_PROMPT_TOKENS, Whisper, is_turbo
from worker.engines.speech.windows import Window, read_windows
from worker.models.store import Model, is_ctranslate2
from worker.settings import Device

_GROUP_WINDOWS = 4
"""Windows of one recording that go through the steps together. Twice as many when fitted."""
_CLIP_BYTES = 500_000
"""About half a minute of FLAC."""
_UNSPACED_LANGUAGES = {"ja", "lo", "my", "th", "yue", "zh"}


def load_network(
    model: Model, vocabulary: tokenizers.Tokenizer, device: Device, threads: int
) -> Network:
    suppressed = list(get_suppressed_tokens(Tokenizer(vocabulary, multilingual=False), [-1]))
    if is_ctranslate2(model.folder):
        batch = 8 if device == "cuda" or fitting.may_fit(model, device) else 4
        return ConvertedNetwork(model.folder, device, threads, suppressed, batch)
    from worker.engines.speech.gpu.network import TorchNetwork

    return TorchNetwork(model.folder, vocabulary, device, suppressed)


class SpeechEngine:
    def __init__(
        self, model: Model, device: Device, threads: int, max_seconds: float = math.inf
    ) -> None:
        self._decoders = Decoders(threads, max_seconds, BLOCK_SAMPLES)
        vocabulary = tokenizers.Tokenizer.from_file(str(model.folder / "tokenizer.json"))
        network = load_network(model, vocabulary, device, threads)
        self._model = model
        self._pool = ThreadPoolExecutor(threads, "audio")
        self._whisper = Whisper(network, vocabulary, self._pool)
        self._fits = fitting.may_fit(model, device)
        self.translates = not is_turbo(model.folder)
        # One piece of a recording fills a CPU's batch. More would only keep a clip waiting in DECK.
        self.capacity = network.decoder_batch if device == "cuda" else 1
        # These limit the jobs under way, which hold memory. Clips have their own limit, so that
        # long recordings cannot block them.
        self._clips, self._recordings, self._groups = (
            asyncio.Semaphore(max(2, network.decoder_batch)) for _ in range(3)
        )
        silence = np.zeros(SAMPLE_RATE, np.float32)
        speech_probabilities(silence, silence)
        if device == "cuda":  # a GPU's faults show only when it is used
            asyncio.run(self._try_each_step(silence))

    async def transcribe(self, recording: bytes, options: AsrOptions, control: Control) -> Answer:
        if options.language and not self._whisper.knows(options.language):
            raise Unsupported(f"{self._model.name} does not know the language {options.language}")
        activity, fit = Activity(), self._fits and options.task == "transcribe"
        run = Transcription(self._whisper, activity, options, control)
        longest_s = fitting.LONGEST_CUT_S if fit else WINDOW_S
        places = self._clips if len(recording) < _CLIP_BYTES else self._recordings
        async with places, aclosing(self._decoders.blocks(recording)) as blocks:
            control.begin()
            windows = read_windows(run.previewing(blocks), activity, longest_s, self._pool)
            await run.finish(_grouped(windows, _GROUP_WINDOWS * (1 + fit)), fit, self._groups)
        segments = sorted(run.segments, key=lambda segment: segment.start)
        unspaced = options.task == "transcribe" and run.language in _UNSPACED_LANGUAGES
        transcript = Transcript(
            text=("" if unspaced else " ").join(segment.text for segment in segments),
            language=run.language if segments else options.language,
            duration_s=activity.duration,
            segments=segments,
            no_speech=not segments,
        )
        warnings = []
        if len(self._whisper.hint_tokens(options.prompt)) > MAX_PROMPT_TOKENS:
            message = f"Only the last {MAX_PROMPT_TOKENS} tokens of the prompt were used"
            warnings.append(Notice(code="PROMPT_TRUNCATED", message=message))
        if run.left_out_words:
            message = "Some brief, unclear speech was left out as noise"
            warnings.append(Notice(code="UNCLEAR_SPEECH", message=message))
        return Answer(
            data=transcript.model_dump(),
            model=self._model,
            warnings=warnings,
            confidence=min(1, run.probability_sum / run.tokens) if segments else None,
            tokens_output=run.tokens,
        )

    def close(self) -> None:
        self._whisper.close()
        self._pool.shutdown()
        self._decoders.close()

    async def _try_each_step(self, audio: Samples) -> None:
        whisper, control = self._whisper, Control()
        task = whisper.task("en")
        encoding = await whisper.encode(audio, False, control)
        await whisper.decode([encoding], task, control)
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

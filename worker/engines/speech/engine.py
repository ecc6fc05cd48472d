"""The speech engine: a recording and options in, a transcript out."""

import asyncio
import math
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import aclosing

import numpy as np
import tokenizers
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens

from contract.base import Notice
from contract.errors import SetupError
from contract.modules.asr_engine import AsrOptions, Transcript, commonest_language
from media.audio.clips import SAMPLE_RATE
from media.text.spacing import join_text
from worker.engines.base import Answer, Control
from worker.engines.speech import fitting
from worker.engines.speech.converted import ConvertedNetwork
from worker.engines.speech.decoders import Decoders
from worker.engines.speech.detector import BLOCK_SAMPLES, speech_probabilities
from worker.engines.speech.draft import Draft, Recognizer
from worker.engines.speech.network import Network
from worker.engines.speech.parakeet.network import is_parakeet
from worker.engines.speech.parakeet.recognizer import GetWhisper, ParakeetRecognizer
from worker.engines.speech.whisper_recognizer import WhisperRecognizer
from worker.models.store import Model, is_ctranslate2
from worker.settings import Device

_CLIP_BYTES = 500_000
"""About half a minute of FLAC."""


def load_network(
    model: Model, vocabulary: tokenizers.Tokenizer, device: Device, threads: int
) -> Network:
    suppressed = list(get_suppressed_tokens(Tokenizer(vocabulary, multilingual=False), [-1]))
    if is_ctranslate2(model.folder):
        batch = 8 if device == "cuda" or fitting.may_fit(model, device) else 4
        return ConvertedNetwork(model.folder, device, threads, suppressed, batch)
    from worker.engines.speech.gpu.network import TorchNetwork

    return TorchNetwork(model.folder, vocabulary, device, suppressed)


def load_whisper(model: Model, device: Device, threads: int, pool: Executor) -> WhisperRecognizer:
    vocabulary = tokenizers.Tokenizer.from_file(str(model.folder / "tokenizer.json"))
    network = load_network(model, vocabulary, device, threads)
    return WhisperRecognizer(model, network, vocabulary, device, pool)


async def _no_whisper() -> WhisperRecognizer:
    raise SetupError("This engine has no second model")


class SpeechEngine:
    def __init__(
        self,
        model: Model,
        device: Device,
        threads: int,
        max_seconds: float = math.inf,
        get_whisper: GetWhisper = _no_whisper,
    ) -> None:
        """Parakeet calls `get_whisper` when it needs a second opinion."""
        self.pool = ThreadPoolExecutor(threads, "audio")
        self.recognizer: Recognizer = (
            ParakeetRecognizer(model, threads, self.pool, get_whisper)
            if is_parakeet(model.folder)
            else load_whisper(model, device, threads, self.pool)
        )
        self._decoders = Decoders(threads, max_seconds, BLOCK_SAMPLES)
        # One piece of a recording keeps a CPU busy. More would only keep a clip waiting in DECK.
        self.capacity = self.recognizer.batch if device == "cuda" else 1
        # These limit the jobs under way, which hold memory. Clips have their own limit, so that
        # long recordings cannot block them.
        self._clips, self._recordings = (
            asyncio.Semaphore(max(2, self.recognizer.batch)) for _ in range(2)
        )
        silence = np.zeros(SAMPLE_RATE, np.float32)
        speech_probabilities(silence, silence)

    async def transcribe(
        self,
        recording: bytes,
        options: AsrOptions,
        control: Control,
        recognizer: Recognizer | None = None,
    ) -> Answer:
        """`recognizer` takes the place of the engine's own."""
        recognizer, draft = recognizer or self.recognizer, Draft(options, control)
        places = self._clips if len(recording) < _CLIP_BYTES else self._recordings
        async with places, aclosing(self._decoders.blocks(recording)) as blocks:
            control.begin()
            await recognizer.transcribe(blocks, draft)
        segments = sorted(draft.segments, key=lambda segment: segment.start)
        transcript = Transcript(
            text=join_text(segment.text for segment in segments),
            language=options.language or commonest_language(segments),
            duration_s=draft.activity.duration,
            segments=segments,
            no_speech=not segments and not draft.gaps,
            gaps=sorted(draft.gaps, key=lambda gap: gap.start),
            models=list(draft.models),
        )
        return Answer(
            data=transcript.model_dump(),
            model=recognizer.model,
            warnings=[Notice(code=code, message=text) for code, text in draft.warnings.items()],
            confidence=min(1, draft.probability_sum / draft.tokens) if segments else None,
            tokens_output=draft.tokens,
        )

    def close(self) -> None:
        self.recognizer.close()
        self.pool.shutdown()
        self._decoders.close()

"""Whisper a step at a time, so that one encoding serves every later step.

Each step has a batcher, in which the windows of all jobs meet.
"""

import asyncio
import json
import zlib
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

import tokenizers
from faster_whisper.tokenizer import Tokenizer

from contract.loops import has_loop
from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.base import Control
from worker.engines.batcher import Batcher, BatchLimits
from worker.engines.speech import fitting
from worker.engines.speech.activity import WINDOW_S
from worker.engines.speech.features import log_mel
from worker.engines.speech.languages import Guess
from worker.engines.speech.network import TICK_S, TICKS, Encoding, KnownText, Network, Search

MAX_PROMPT_TOKENS = 223

_RETRY_TEMPERATURES = (0.2, 0.4, 0.6, 0.8, 1.0)
# Dividing by less overflows, and would change nothing.
_LEAST_TEMPERATURE = 0.01
_LEAST_ALIGNED_TICKS = 10
# A fast speaker of English or Spanish says about seven.
_MOST_REPEATED_TOKENS_PER_S = 12
# Whisper's own thresholds.
_MOST_COMPRESSION = 2.4
_LEAST_LOGPROB = -1.0
_MOST_NO_SPEECH = 0.6


@dataclass(frozen=True)
class Task:
    tokenizer: Tokenizer
    prompt: list[int]
    temperature: float


@dataclass(frozen=True)
class Decoding:
    tokens: list[int]
    avg_logprob: float
    no_speech_prob: float
    repetitive: bool
    out_of_room: bool

    @property
    def may_be_noise(self) -> bool:
        return self.no_speech_prob > _MOST_NO_SPEECH

    @property
    def is_noise(self) -> bool:
        return self.may_be_noise and self.avg_logprob < _LEAST_LOGPROB


def is_turbo(folder: Path) -> bool:
    """Whether this is large-v3 with a pruned decoder, which was retrained without translation.

    Judged by its shape, since copies go by many names: 100 languages and at most four layers.
    """
    config = json.loads((folder / "config.json").read_text())
    layers = [layer for layer, _ in config.get("alignment_heads", [])]
    return len(config.get("lang_ids", [])) >= 100 and max(layers, default=4) < 4


class Whisper:
    def __init__(self, network: Network, vocabulary: tokenizers.Tokenizer, pool: Executor) -> None:
        self._network = network
        self._vocabulary = vocabulary
        self._pool = pool
        self.has_spare_time = network.has_spare_time
        self._encoder = Batcher(network.encode, BatchLimits(network.encoder_batch))
        self._decoder = Batcher(network.generate, BatchLimits(network.decoder_batch))
        self._aligner = Batcher(network.align, BatchLimits(1))

    def close(self) -> None:
        for batcher in (self._encoder, self._decoder, self._aligner):
            batcher.close()

    def knows(self, language: str) -> bool:
        if not self._network.multilingual:
            return language == "en"
        return self._vocabulary.token_to_id(f"<|{language}|>") is not None

    def hint_tokens(self, hint: str | None) -> list[int]:
        if not hint:
            return []
        tokens = self._vocabulary.encode(f" {hint}", add_special_tokens=False).ids
        # A hint that spells out a control token must not act as one.
        first_control = self.task("en").tokenizer.eot
        return [token for token in tokens if token < first_control]

    def task(
        self, language: str, kind: str = "transcribe", hint: str | None = None, heat: float = 0
    ) -> Task:
        tokenizer = Tokenizer(self._vocabulary, self._network.multilingual, kind, language)
        previous = self.hint_tokens(hint)[-MAX_PROMPT_TOKENS:]
        opening = [tokenizer.sot_prev, *previous] if previous else []
        temperature = heat if heat >= _LEAST_TEMPERATURE else 0
        return Task(tokenizer, opening + tokenizer.sot_sequence, temperature)

    async def encode(self, audio: Samples, fit: bool, control: Control) -> Encoding:
        audio_s = len(audio) / SAMPLE_RATE
        seconds = fitting.fitted_seconds(audio_s) if fit else WINDOW_S
        features = self._pool.submit(log_mel, audio, self._network.mel_bins, seconds)
        [encoding] = await self._encoder.run([await asyncio.wrap_future(features)], control)
        return replace(encoding, audio_s=audio_s)

    async def detect_language(self, encoding: Encoding) -> Guess:
        if not self._network.multilingual:
            return Guess("en", 1)
        return _guess(*await asyncio.to_thread(self._network.detect_language, encoding))

    async def slice_languages(self, encoding: Encoding) -> list[Guess]:
        if not self._network.multilingual:
            return []
        return [
            _guess(*each)
            for each in await asyncio.to_thread(self._network.slice_languages, encoding)
        ]

    async def decode(
        self, windows: list[tuple[Encoding, Task]], control: Control
    ) -> list[Decoding]:
        searches = [_search(encoding, task, task.temperature) for encoding, task in windows]
        # Any task's tokenizer reads the text of all.
        return await self._generate(searches, windows[0][1], control)

    async def escape_loop(
        self, encoding: Encoding, task: Task, first: Decoding, control: Control
    ) -> Decoding:
        """A better reading of a window than `first`, which repeats itself."""
        searches = [
            _search(encoding, task, temperature)
            for temperature in _RETRY_TEMPERATURES
            if temperature > task.temperature and not first.is_noise
        ]
        # A text that ended by itself, and that a person had the time to say, may be real.
        is_too_long = first.out_of_room or len(first.tokens) > _most_repeated_tokens(encoding)
        if is_too_long or has_loop(task.tokenizer.decode(first.tokens)):
            searches.append(Search(encoding, task.prompt, no_repeats=True))

        def start(search: Search) -> asyncio.Task[list[Decoding]]:
            return asyncio.create_task(self._generate([search], task, control))

        early = {each: start(each) for each in searches if self.has_spare_time}
        try:
            for search in searches:
                [retry] = await (early.get(search) or start(search))
                if search.no_repeats or (
                    not retry.repetitive and retry.avg_logprob > _LEAST_LOGPROB
                ):
                    return retry
        finally:
            for needless in early.values():
                needless.cancel()
        return first

    async def align(
        self, encoding: Encoding, task: Task, tokens: list[int], control: Control
    ) -> tuple[list[float], list[float]]:
        """When each token starts, with the last one's end added, and each one's probability."""
        ticks = min(TICKS, max(_LEAST_ALIGNED_TICKS, int(encoding.audio_s / TICK_S)))
        text = KnownText(encoding, task.tokenizer.sot_sequence, tokens, ticks)
        [found] = await self._aligner.run([text], control)
        return [tick * TICK_S for tick in found.ticks], found.probabilities

    async def _generate(
        self, searches: list[Search], task: Task, control: Control
    ) -> list[Decoding]:
        decodings = []
        for search, found in zip(searches, await self._decoder.run(searches, control), strict=True):
            decoding = Decoding(
                tokens=found.tokens,
                avg_logprob=found.logprob / (len(found.tokens) + 1),
                no_speech_prob=min(1.0, found.no_speech_prob),
                repetitive=_is_repetitive(task, found.tokens),
                out_of_room=len(found.tokens) >= search.most_tokens - 1,
            )
            decodings.append(decoding)
        return decodings


def _guess(token: str, probability: float) -> Guess:
    return Guess(token[2:-2], probability)


def _search(encoding: Encoding, task: Task, temperature: float) -> Search:
    most = _most_repeated_tokens(encoding)

    def is_hopeless(tokens: list[int]) -> bool:
        return len(tokens) > most and _is_repetitive(task, tokens)

    return Search(encoding, task.prompt, temperature, is_hopeless=is_hopeless, usual_tokens=most)


def _most_repeated_tokens(encoding: Encoding) -> int:
    return round(_MOST_REPEATED_TOKENS_PER_S * encoding.audio_s)


def _is_repetitive(task: Task, tokens: list[int]) -> bool:
    text = task.tokenizer.decode(tokens)
    encoded = text.encode()
    return len(encoded) > _MOST_COMPRESSION * len(zlib.compress(encoded)) or has_loop(text)

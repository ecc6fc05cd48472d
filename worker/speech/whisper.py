"""Whisper on CTranslate2, a step at a time, so that one encoding serves every later step."""

import json
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens
from numpy.typing import NDArray

from media.audio import SAMPLE_RATE
from worker.settings import PRECISION, Device
from worker.speech import fitting
from worker.speech.activity import WINDOW_S, Samples

Encoding = NDArray[np.floating]
"""A row for each tick of the window, which is 30 seconds unless it was fitted."""

TICK_S = 0.02
"""The step of Whisper's timestamps, and of its encoder's output."""
MAX_PROMPT_TOKENS = 223

_CONTEXT = 448
_FRAMES_PER_S = 100
_FRAMES = WINDOW_S * _FRAMES_PER_S
_TICKS = round(WINDOW_S / TICK_S)
_BEAMS = 5
_RETRY_TEMPERATURES = (0.2, 0.4, 0.6, 0.8, 1.0)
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


def is_fitted(encoding: Encoding) -> bool:
    return len(encoding) < _TICKS


def is_turbo(folder: Path) -> bool:
    """Whether this is large-v3 with a pruned decoder, which was retrained without translation.

    Judged by its shape, since copies go by many names: 100 languages and at most four layers.
    """
    config = json.loads((folder / "config.json").read_text())
    layers = [layer for layer, _ in config.get("alignment_heads", [])]
    return len(config.get("lang_ids", [])) >= 100 and max(layers, default=4) < 4


class Whisper:
    def __init__(self, folder: Path, device: Device, threads: int) -> None:
        self._model = ctranslate2.models.Whisper(
            str(folder), device, compute_type=PRECISION[device], intra_threads=threads
        )
        self._vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._features = FeatureExtractor(feature_size=self._model.n_mels)
        self.multilingual: bool = self._model.is_multilingual
        self._suppressed = get_suppressed_tokens(self.task("en").tokenizer, [-1])

    def knows(self, language: str) -> bool:
        if not self.multilingual:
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
        tokenizer = Tokenizer(self._vocabulary, self.multilingual, kind, language)
        previous = self.hint_tokens(hint)[-MAX_PROMPT_TOKENS:]
        opening = [tokenizer.sot_prev, *previous] if previous else []
        return Task(tokenizer, opening + tokenizer.sot_sequence, heat)

    def encode(self, audio: Samples, fit: bool = False) -> Encoding:
        seconds = fitting.fitted_seconds(len(audio) / SAMPLE_RATE) if fit else WINDOW_S
        features = self._features(np.pad(audio, (0, max(0, 400 - len(audio)))))[:, :-1]
        padded = np.zeros((1, len(features), seconds * _FRAMES_PER_S), np.float32)
        padded[0, :, : features.shape[1]] = features[:, :_FRAMES]
        output = self._model.encode(ctranslate2.StorageView.from_array(padded), to_cpu=True)
        encoding: Encoding = np.array(output)[0]
        return encoding

    def detect_language(self, encodings: list[Encoding]) -> tuple[str, float]:
        """The language and its probability.

        The first window that leaves little doubt decides; failing that, all of them vote.
        """
        if not self.multilingual:
            return "en", 1
        votes: Counter[str] = Counter()
        for encoding in encodings:
            token, probability = self._model.detect_language(self._stacked([encoding]))[0][0]
            if probability > 0.9:
                return token[2:-2], probability
            votes[token[2:-2]] += probability
        language, total = votes.most_common(1)[0]
        return language, total / len(encodings)

    def decode(
        self, encodings: list[Encoding], task: Task, check: Callable[[], None]
    ) -> list[Decoding]:
        """A loop in a fitted window is left as it is, since the full window is the better cure."""
        decodings = self._generate(encodings, task, task.temperature)
        return [
            self._escape_loop(encoding, task, found, check)
            if found.repetitive and not is_fitted(encoding)
            else found
            for encoding, found in zip(encodings, decodings, strict=True)
        ]

    def align(
        self, encoding: Encoding, task: Task, tokens: list[int], seconds: float
    ) -> tuple[list[float], list[float]]:
        """When each token starts, with the last one's end added, and each one's probability."""
        frames = min(_FRAMES, max(20, round(seconds * _FRAMES_PER_S)))
        start = task.tokenizer.sot_sequence
        found = self._model.align(self._stacked([encoding]), start, [tokens], frames)[0]
        ticks = dict(reversed(found.alignments))
        times = [ticks.get(index, frames // 2) * TICK_S for index in range(len(tokens) + 1)]
        return times, found.text_token_probs

    def _escape_loop(
        self, encoding: Encoding, task: Task, first: Decoding, check: Callable[[], None]
    ) -> Decoding:
        for temperature in _RETRY_TEMPERATURES:
            if temperature > task.temperature and not first.is_noise:
                check()
                [retry] = self._generate([encoding], task, temperature)
                if not retry.repetitive and retry.avg_logprob > _LEAST_LOGPROB:
                    return retry
        if not first.out_of_room:
            return first  # it ended by itself, so the speaker may really repeat
        check()
        return self._generate([encoding], task, 0, no_repeat_ngram_size=4)[0]

    def _generate(
        self, encodings: list[Encoding], task: Task, temperature: float, **options: int
    ) -> list[Decoding]:
        search: dict[str, float] = {"beam_size": _BEAMS}
        if temperature >= 0.01:  # dividing by less overflows, and would change nothing
            search = {"beam_size": 1, "num_hypotheses": _BEAMS, "sampling_topk": 0}
            search["sampling_temperature"] = temperature
        results = self._model.generate(
            self._stacked(encodings),
            [task.prompt] * len(encodings),
            max_length=_CONTEXT,
            suppress_tokens=self._suppressed,
            return_scores=True,
            return_no_speech_prob=True,
            **search,
            **options,
        )
        return [_read(result, task) for result in results]

    def _stacked(self, encodings: list[Encoding]) -> Any:
        longest = max(map(len, encodings))
        rows = longest + (_TICKS - longest) // fitting.PADDING_STEP
        padded = [self._padded(each, rows) if is_fitted(each) else each for each in encodings]
        return ctranslate2.StorageView.from_array(np.stack(padded))

    def _padded(self, encoding: Encoding, rows: int) -> Encoding:
        """With lent padding, spread evenly over the rest of the 30 seconds."""
        ticks = np.linspace(len(encoding), _TICKS, rows - len(encoding), endpoint=False, dtype=int)
        return np.concatenate([encoding, self._stock[ticks]])

    @cached_property
    def _stock(self) -> Encoding:
        return self.encode(fitting.stock_speech())


def _read(result: Any, task: Task) -> Decoding:
    tokens = result.sequences_ids[0]
    text = task.tokenizer.decode(tokens).encode()
    return Decoding(
        tokens=tokens,
        avg_logprob=result.scores[0] * len(tokens) / (len(tokens) + 1),
        no_speech_prob=min(1.0, result.no_speech_prob),
        repetitive=len(text) > _MOST_COMPRESSION * len(zlib.compress(text)),
        out_of_room=len(tokens) >= min(_CONTEXT // 2, _CONTEXT - len(task.prompt)) - 1,
    )

"""Whisper on CTranslate2: on a CPU, and for a model that came in that library's format."""

import math
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

from worker.device import ctranslate2_options
from worker.engines.speech import fitting
from worker.engines.speech.features import log_mel
from worker.engines.speech.network import (
    BEAMS,
    CONTEXT,
    NO_REPEAT_TOKENS,
    SLICE_S,
    SLICE_TICKS,
    TICKS,
    Alignment,
    Encoding,
    Features,
    Hypothesis,
    KnownText,
    Search,
)
from worker.settings import Device


class ConvertedNetwork:
    # Its encoder is no faster on a batch.
    encoder_batch = 1
    has_spare_time = False

    def __init__(
        self, folder: Path, device: Device, threads: int, suppressed: list[int], batch: int
    ) -> None:
        options = ctranslate2_options(device)
        self._model = ctranslate2.models.Whisper(str(folder), intra_threads=threads, **options)
        self._suppressed = suppressed
        self.mel_bins: int = self._model.n_mels
        self.multilingual: bool = self._model.is_multilingual
        self.decoder_batch = batch

    def encode(self, windows: list[Features]) -> list[Encoding]:
        padded = [
            np.pad(spectrum, ((0, 0), (0, frames - spectrum.shape[1])))
            for spectrum, frames in windows
        ]
        features = ctranslate2.StorageView.from_array(np.stack(padded))
        output = np.array(self._model.encode(features, to_cpu=True))
        return [Encoding(states, len(states)) for states in output]

    def detect_language(self, encoding: Encoding) -> tuple[str, float]:
        token, probability = self._model.detect_language(self._stacked([encoding]))[0][0]
        return token, probability

    def slice_languages(self, encoding: Encoding) -> list[tuple[str, float]]:
        count = min(math.ceil(encoding.audio_s / SLICE_S), encoding.ticks // SLICE_TICKS)
        slices = encoding.states[: count * SLICE_TICKS].reshape(count, SLICE_TICKS, -1)
        ranked = self._model.detect_language(ctranslate2.StorageView.from_array(slices))
        return [languages[0] for languages in ranked]

    def generate(self, searches: list[Search]) -> list[Hypothesis]:
        """One call takes one kind of search, and prompts of one length."""
        kinds: dict[object, list[Search]] = defaultdict(list)
        for search in searches:
            kinds[len(search.prompt), search.temperature, search.no_repeats].append(search)
        found: dict[Search, Hypothesis] = {}
        for alike in kinds.values():
            found.update(zip(alike, self._generate(alike), strict=True))
        return [found[search] for search in searches]

    def align(self, texts: list[KnownText]) -> list[Alignment]:
        return [self._align(*text) for text in texts]

    def _generate(self, searches: list[Search]) -> list[Hypothesis]:
        first = searches[0]
        options: dict[str, float] = {"beam_size": BEAMS}
        if first.temperature:
            options = {"beam_size": 1, "num_hypotheses": BEAMS, "sampling_topk": 0}
            options["sampling_temperature"] = first.temperature
        results = self._model.generate(
            self._stacked([search.encoding for search in searches]),
            [search.prompt for search in searches],
            max_length=CONTEXT,
            suppress_tokens=self._suppressed,
            no_repeat_ngram_size=NO_REPEAT_TOKENS * first.no_repeats,
            return_scores=True,
            return_no_speech_prob=True,
            **options,
        )
        return [
            Hypothesis(tokens, result.scores[0] * len(tokens), result.no_speech_prob)
            for result in results
            for tokens in result.sequences_ids[:1]
        ]

    def _align(
        self, encoding: Encoding, opening: list[int], tokens: list[int], ticks: int
    ) -> Alignment:
        found = self._model.align(self._stacked([encoding]), opening, [tokens], 2 * ticks)[0]
        starts = dict(reversed(found.alignments))
        indexes = range(len(tokens) + 1)
        return Alignment([starts.get(index, ticks) for index in indexes], found.text_token_probs)

    def _stacked(self, encodings: list[Encoding]) -> Any:
        longest = max(encoding.ticks for encoding in encodings)
        rows = longest + (TICKS - longest) // fitting.PADDING_STEP
        padded = [self._padded(each, rows) if each.is_fitted else each.states for each in encodings]
        return ctranslate2.StorageView.from_array(np.stack(padded))

    def _padded(self, encoding: Encoding, rows: int) -> Any:
        """The encoding, with stock padding (see fitting.py) spread evenly over the rest of the 30
        seconds."""
        ticks = np.linspace(encoding.ticks, TICKS, rows - encoding.ticks, endpoint=False, dtype=int)
        return np.concatenate([encoding.states, self._stock.states[ticks]])

    @cached_property
    def _stock(self) -> Encoding:
        return self.encode([log_mel(fitting.stock_speech(), self.mel_bins)])[0]

"""Whisper's steps on a GPU. Encodings stay on it, and the encoder and decoder work at once."""

import json
import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tokenizers
import torch
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray
from torch.nn import functional

from worker.engines.cuda_streams import Stream
from worker.engines.speech.activity import WINDOW_S
from worker.engines.speech.gpu.alignment import align
from worker.engines.speech.gpu.candidates import Candidates
from worker.engines.speech.gpu.layers import Layers, attention
from worker.engines.speech.gpu.slots import CACHE_ENTRIES, Slots, StepShape, slot_bytes
from worker.engines.speech.network import (
    BEAMS,
    FRAMES_PER_S,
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

# A step is recorded for each of these, and the smallest that holds the searches is run.
_SLOT_COUNTS = (1, 2, 4, 8, 12, 16, 24, 32, 48, 64)
_CACHE_SIZES = (128, 384, 768, CACHE_ENTRIES)
# The rest is for encodings, the other engines, and perhaps a language model's server.
_SLOTS_SHARE_OF_MEMORY = 0.15
# More are no faster, and would keep a clip waiting for longer.
_MOST_ENCODED = 4
_LEAST_MULTILINGUAL_TOKENS = 51_865


@dataclass(frozen=True)
class _Heard:
    audio: torch.Tensor
    languages: list[tuple[str, float]]
    """Of the whole window, and then of each slice."""
    no_speech_prob: float


@dataclass
class _Running:
    slot: int
    steps: int = 0


def slot_count(free_bytes: int, each_bytes: int) -> int:
    fitting = _SLOTS_SHARE_OF_MEMORY * free_bytes / each_bytes
    return max((count for count in _SLOT_COUNTS if count <= fitting), default=1)


class TorchNetwork:
    has_spare_time = True

    def __init__(
        self, folder: Path, vocabulary: tokenizers.Tokenizer, device: Device, suppressed: list[int]
    ) -> None:
        config = json.loads((folder / "config.json").read_text())
        self._layers = layers = Layers(folder, config["heads"], device)
        self._alignment_heads = config["alignment_heads"]
        self._special = special = Tokenizer(vocabulary, multilingual=False)
        self._languages = [str(vocabulary.id_to_token(token)) for token in config["lang_ids"]]
        self._language_tokens = torch.tensor(config["lang_ids"], device=device)
        self.mel_bins = layers.mel_bins
        self.multilingual = len(layers.output) >= _LEAST_MULTILINGUAL_TOKENS
        self.decoder_batch = slot_count(_free_bytes(device), slot_bytes(layers))
        self.encoder_batch = min(_MOST_ENCODED, self.decoder_batch)

        shape = self.encoder_batch, self.mel_bins, WINDOW_S * FRAMES_PER_S
        self._features = torch.zeros(shape, device=device)
        # The ticks that each guess at the language may see: all of them, then each slice's.
        slice_of = torch.arange(TICKS, device=device) // SLICE_TICKS
        views = torch.cat([slice_of[None] >= 0, slice_of.unique()[:, None] == slice_of])
        self._views = views.to(layers.dtype).log_()
        candidates = Candidates(layers, special, suppressed)
        self._slots = Slots(layers, candidates, special.eot, self.decoder_batch)
        self._running: dict[Search, _Running] = {}

        self._encoding, self._decoding, self._aligning = (Stream(device) for _ in range(3))
        # Largest first, so that the others fit in the memory that it took.
        self._encoders = {
            count: self._encoding.record(partial(self._encode, count))
            for count in range(self.encoder_batch, 0, -1)
        }
        kinds = [(CACHE_ENTRIES, False), *((entries, True) for entries in reversed(_CACHE_SIZES))]
        counts = [count for count in reversed(_SLOT_COUNTS) if count <= self.decoder_batch]
        self._steps = {
            shape: self._decoding.record(partial(self._slots.step, shape))
            for shape in (StepShape(count, *kind) for count in counts for kind in kinds)
        }

    def encode(self, windows: list[Features]) -> list[Encoding]:
        with self._encoding.current():
            self._features.zero_()
            for padded, window in zip(self._features, windows, strict=False):
                padded[:, : window.spectrum.shape[1]] = torch.from_numpy(window.spectrum)
            states, guesses = self._encoders[len(windows)]()
            copies = [each.clone() for each in states]
            self._encoding.wait(len(windows))
            return list(map(self._encoding_of, copies, guesses.tolist()))

    def detect_language(self, encoding: Encoding) -> tuple[str, float]:
        heard: _Heard = encoding.states
        return heard.languages[0]

    def slice_languages(self, encoding: Encoding) -> list[tuple[str, float]]:
        heard: _Heard = encoding.states
        return heard.languages[1 : 1 + math.ceil(encoding.audio_s / SLICE_S)]

    def generate(self, searches: list[Search]) -> list[Hypothesis | None]:
        self._running = running = {
            search: self._running[search] for search in searches if search in self._running
        }
        taken = {each.slot for each in running.values()}
        free = (slot for slot in range(self.decoder_batch) if slot not in taken)
        with self._decoding.current():
            # With one search, to look at it more often costs less than to run past its end.
            steps = 2 if len(searches) == 1 else 4
            for search in searches:
                if search not in running:
                    self._slots.start(slot := next(free), search, search.encoding.states.audio)
                    running[search] = _Running(slot)
                running[search].steps += steps
            count = _holding(_SLOT_COUNTS, max(each.slot for each in running.values()) + 1)
            entries = _holding(_CACHE_SIZES, max(each.steps for each in running.values()) * BEAMS)
            plain = not any(search.temperature or search.no_repeats for search in searches)
            step = self._steps[StepShape(count, entries if plain else CACHE_ENTRIES, plain)]
            for _ in range(steps):
                step()
            self._decoding.wait(len(searches))
            rows = self._slots.results[:count].cpu().numpy()
            return [self._result(search, rows[running[search].slot]) for search in searches]

    def align(self, texts: list[KnownText]) -> list[Alignment]:
        model = self._layers, self._alignment_heads, self._special
        with self._aligning.current():
            return [align(*model, text, text.encoding.states.audio) for text in texts]

    def _encode(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The states, and what the decoder says of each view of them before it has a prompt."""
        layers = self._layers
        states = layers.encode(self._features[:count])
        start = torch.full((count, len(self._views)), self._special.sot, device=layers.device)
        first = layers.decode(
            start,
            torch.zeros_like(start),
            layers.audio_memory(states),
            # A first token sees only itself, so attention gives its own values.
            attend_to_text=lambda layer, queries, memory: memory[:, layers.heads :],
            attend_to_audio=lambda layer, queries, memory: attention(queries, memory, self._views),
        )
        logits = functional.linear(first, layers.output).float()
        likelihood, language = logits[..., self._language_tokens].softmax(-1).max(-1)
        no_speech = logits.softmax(-1)[..., self._special.no_speech]
        return states, torch.stack([language.float(), likelihood, no_speech], -1)

    def _encoding_of(self, audio: torch.Tensor, guesses: list[list[float]]) -> Encoding:
        languages = [(self._languages[int(number)], chance) for number, chance, _ in guesses]
        return Encoding(_Heard(audio, languages, no_speech_prob=guesses[0][2]))

    def _result(self, search: Search, row: NDArray[np.float32]) -> Hypothesis | None:
        goes_on, mean, length = row[:3].tolist()
        running, no_speech_prob = self._running[search], search.encoding.states.no_speech_prob
        if goes_on:
            if running.steps <= search.usual_tokens:
                return None
            tokens, logprob = self._slots.leader(running.slot)
            if not search.is_hopeless(tokens):
                return None
        else:
            tokens, logprob = row[3:][: int(max(0, length))].astype(int).tolist(), mean * length
        del self._running[search]
        if not math.isfinite(logprob):
            raise FloatingPointError("The model gave logits that are not finite")
        return Hypothesis(tokens, logprob, no_speech_prob)


def _holding(sizes: tuple[int, ...], needed: int) -> int:
    return sizes[min(bisect_left(sizes, needed), len(sizes) - 1)]


def _free_bytes(device: Device) -> int:
    return int(torch.cuda.mem_get_info()[0]) if device == "cuda" else 2**30

"""Beam searches side by side, each in a slot of its own and at its own step.

A step has fixed shapes and never asks the CPU anything, so that it can be a CUDA graph. It reads
BEAMS tokens for each slot: the next of its prompt, and after that each beam's last. Their keys and
values are added to the slot's cache and never moved; a mask says which of them each beam follows.
"""

import math
from typing import NamedTuple

import torch

from worker.engines.speech.gpu.candidates import NEVER, Candidates
from worker.engines.speech.gpu.layers import Layers, attention
from worker.engines.speech.network import BEAMS, CONTEXT, NO_REPEAT_TOKENS, TICKS, Search

CACHE_ENTRIES = 1360
"""For the longest prompt and text, in a multiple of 16, which fused attention needs."""
_TEXT_TOKENS = CONTEXT // 2 + 1


class StepShape(NamedTuple):
    slots: int
    """The first so many advance."""
    entries: int
    """None of them needs more of its cache."""
    plain: bool
    """None of them samples or forbids repeats."""


def slot_bytes(layers: Layers) -> int:
    entry = 2 * layers.decoder_layers * layers.heads * layers.head_size
    return int((TICKS + CACHE_ENTRIES) * entry * layers.dtype.itemsize)


class Slots:
    def __init__(self, layers: Layers, candidates: Candidates, end_token: int, count: int) -> None:
        def zeros(*shape: int, dtype: torch.dtype = torch.int64) -> torch.Tensor:
            return torch.zeros(count, *shape, dtype=dtype, device=layers.device)

        self._layers = layers
        self._candidates = candidates
        self._end = end_token
        memory = layers.decoder_layers, 2 * layers.heads
        self._audio = zeros(*memory, TICKS, layers.head_size, dtype=layers.dtype)
        self._cache = zeros(*memory, CACHE_ENTRIES, layers.head_size, dtype=layers.dtype)
        self._settings = zeros(4 + CONTEXT)
        self._temperatures = zeros(1, dtype=torch.float32)
        self._steps = zeros(1)
        self._texts = zeros(BEAMS, _TEXT_TOKENS)
        self._logprobs = zeros(BEAMS, dtype=torch.float32)
        self._follows = zeros(BEAMS, CACHE_ENTRIES, dtype=torch.bool)
        self._ended = zeros(1)
        self.results = zeros(3 + _TEXT_TOKENS, dtype=torch.float32)
        """Whether the search goes on. Then its best text's mean log probability, length, tokens."""
        self._entries = torch.arange(CACHE_ENTRIES, device=layers.device)
        self._beams = self._entries[:BEAMS]
        self._behind = self._entries[1:NO_REPEAT_TOKENS] - NO_REPEAT_TOKENS

    def start(self, slot: int, search: Search, audio: torch.Tensor) -> None:
        # Rows past the prompt's end repeat its last token, whose logits are the first to count.
        # A beam search starts from one such row, since all are alike. Sampling needs five.
        known = len(search.prompt) - 1
        prompt_steps = math.ceil(known / BEAMS) if search.temperature else known // BEAMS
        counts = known, prompt_steps, search.most_tokens - 1, search.no_repeats
        settings = torch.tensor([*counts, *search.prompt])
        self._settings[slot, : len(settings)] = settings
        self._audio[slot] = self._layers.audio_memory(audio[None])[0]
        # A mask hides what the last search left in the cache, but would not hide a NaN.
        for state in (self._cache, self._steps, self._texts, self._follows, self._ended):
            state[slot].zero_()
        self._temperatures[slot].fill_(search.temperature)
        self.results[slot].fill_(NEVER)
        self._logprobs[slot].fill_(0 if search.temperature else NEVER)[-1].zero_()

    def step(self, shape: StepShape) -> None:
        slots = slice(shape.slots)
        steps, ended, texts = self._steps[slots], self._ended[slots], self._texts[slots]
        known, prompt_steps, last_length, no_repeats = self._settings[slots, :4].split(1, dim=1)
        length = steps - prompt_steps  # of the text so far; below zero while the prompt is read
        has_text, new = length > 0, self._beams.add(steps, alpha=BEAMS)
        positions = torch.where(has_text, known + length, new.minimum(known))
        behind = (length + self._behind).clamp_(min=0)
        last = texts.gather(2, behind[:, None].expand(-1, BEAMS, -1))
        prompted = self._settings[slots, 4:].gather(1, positions)
        states, seen = self._read(
            torch.where(has_text, last[..., -1], prompted), positions, new, known, shape
        )

        forbids = None if shape.plain else no_repeats[..., None] > 0
        choices = self._candidates.of(states, texts, last, forbids)
        beams, tokens, logprobs = self._choose(*choices, shape)
        at = length.clamp(min=0)[..., None].expand(-1, 2 * BEAMS, -1)
        longer = _rows(texts, beams).scatter_(2, at, tokens[..., None])

        # As in CTranslate2: only the best BEAMS may end, and the search stops once BEAMS have.
        writing, is_end = (length >= 0) & (ended < BEAMS), tokens == self._end
        is_full, lengths = writing & (length >= last_length), length + ~is_end
        means = (logprobs / lengths)[:, :BEAMS]
        ending = (is_full | (writing & is_end[:, :BEAMS])) & (means > NEVER)
        self._keep_best(means.masked_fill_(~ending, NEVER), lengths, longer)
        ended.add_(ending.sum(1, keepdim=True)).add_(is_full, alpha=BEAMS)

        logprobs, going_on = logprobs.masked_fill_(is_end, NEVER).topk(BEAMS, sorted=False)
        follows = self._follows[slots, :, : shape.entries]
        _update(writing, self._logprobs[slots], logprobs)
        _update(writing[..., None], texts, _rows(longer, going_on))
        _update(writing[..., None], follows, _rows(seen, beams.gather(1, going_on)))
        goes_on = ended < BEAMS
        steps += goes_on
        self.results[slots, :1] = goes_on

    def leader(self, slot: int) -> tuple[list[int], float]:
        """The likeliest text so far of a search that goes on, and its log probability."""
        logprob, beam = self._logprobs[slot].max(0)
        length = int(self._steps[slot] - self._settings[slot, 1])
        return self._texts[slot, beam, : max(0, length)].tolist(), float(logprob)

    def _read(
        self,
        tokens: torch.Tensor,
        positions: torch.Tensor,
        new: torch.Tensor,
        known: torch.Tensor,
        shape: StepShape,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The decoder's states for tokens that get the entries `new`, and the entries each saw."""
        slots, entries, own = slice(shape.slots), self._entries[: shape.entries], new[..., None]
        seen = (entries < own.minimum(known[..., None])) | (entries == own)
        seen |= self._follows[slots, :, : shape.entries]
        mask = seen.to(self._layers.dtype).log_()[:, None]

        def attend(layer: int, queries: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
            cache = self._cache[slots, layer]
            cache.scatter_(2, own[:, None].expand_as(memory), memory)
            return attention(queries, cache[:, :, : shape.entries], mask)

        return self._layers.decode(tokens, positions, self._audio[slots], attend), seen

    def _choose(
        self, tokens: torch.Tensor, logprobs: torch.Tensor, shape: StepShape
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Twice as many continuations as beams, best first, so that enough go on when some end.

        Gives the beam, the token and the whole text's log probability of each.
        """
        width = tokens.shape[-1]
        totals = (self._logprobs[: shape.slots, :, None] + logprobs).flatten(1)
        best, chosen = totals.topk(2 * BEAMS)
        if not shape.plain:
            # Each beam draws its own next token, by the Gumbel-max trick, and has no second.
            temperatures = self._temperatures[: shape.slots]
            noise = torch.empty_like(logprobs).exponential_().log_()
            drawn = (logprobs - temperatures[..., None] * noise).argmax(-1) + self._beams * width
            sampled = torch.cat(
                [totals.gather(1, drawn), torch.full_like(best[:, BEAMS:], NEVER)], 1
            )
            best = torch.where(temperatures > 0, sampled, best)
            chosen = torch.where(temperatures > 0, drawn.repeat(1, 2), chosen)
        return chosen // width, tokens.flatten(1).gather(1, chosen), best

    def _keep_best(self, means: torch.Tensor, lengths: torch.Tensor, texts: torch.Tensor) -> None:
        kept = self.results[: len(texts), 1:]
        mean, rank = means.max(1, keepdim=True)
        counts = torch.cat([lengths.gather(1, rank), _rows(texts, rank)[:, 0]], 1)
        _update(mean > kept[:, :1], kept, torch.cat([mean, counts.float()], 1))


def _rows(table: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
    """For each slot, the rows of its table that `numbers` names."""
    return table.gather(1, numbers[..., None].expand(-1, -1, table.shape[2]))


def _update(where: torch.Tensor, state: torch.Tensor, new: torch.Tensor) -> None:
    torch.where(where, new, state, out=state)

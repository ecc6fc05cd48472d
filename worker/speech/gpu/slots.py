"""Beam searches side by side, each in a slot of its own and at its own step.

A step has fixed shapes and never asks the CPU anything, so that it can be a CUDA graph. It reads
BEAMS tokens for each slot: the next of its prompt, and after that each beam's last. Their keys and
values are added to the slot's cache and never moved; a mask says which of them each beam follows.
"""

import torch

from worker.speech.gpu.candidates import NEVER, Candidates
from worker.speech.gpu.layers import Layers, attention
from worker.speech.network import BEAMS, CONTEXT, TICKS, Search

_LONGEST_TEXT = CONTEXT // 2
CACHE_ENTRIES = 1360
"""For the longest prompt and text, in a multiple of 16, which fused attention needs."""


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
        self._settings = zeros(4 + CONTEXT, dtype=torch.float32)
        """The prompt's length, the text's limit, the temperature, `no_repeats`, and the prompt."""
        self._settings[:, :2] = 1
        self._steps = zeros(1)
        self._texts = zeros(BEAMS, _LONGEST_TEXT + 1)
        self._logprobs = zeros(BEAMS, dtype=torch.float32)
        self._follows = zeros(BEAMS, CACHE_ENTRIES, dtype=torch.bool)
        self._ended = zeros(1)
        self._best = zeros(2 + _LONGEST_TEXT + 1, dtype=torch.float32)
        """Of the beams that have ended: the best mean log probability, its length and its text."""
        self._beams = torch.arange(BEAMS, device=layers.device)
        self._ranks = torch.arange(2 * BEAMS, device=layers.device)
        self._entries = torch.arange(CACHE_ENTRIES, device=layers.device)

    def start(self, slot: int, search: Search, audio: torch.Tensor) -> None:
        prompt = search.prompt
        settings = [len(prompt), search.most_tokens, search.temperature, search.no_repeats, *prompt]
        self._settings[slot, : len(settings)] = torch.tensor(settings, dtype=torch.float32)
        self._audio[slot] = self._layers.audio_memory(audio[None])[0]
        # A mask hides what the last search left in the cache, but would not hide a NaN.
        states = self._cache, self._steps, self._texts, self._logprobs, self._follows, self._ended
        for state in states:
            state[slot].zero_()

    def step(self, count: int, entries: int) -> torch.Tensor:
        """Advance the first `count` slots, none of which needs more of its cache than `entries`.

        Gives a row for each: whether it has ended, and then what `_best` holds.
        """
        settings, steps, ended = self._settings[:count], self._steps[:count], self._ended[:count]
        whole = settings.long()
        known, limit, prompt = whole[:, :1] - 1, whole[:, 1:2], whole[:, 4:]
        # The prompt's last token is read with the text, since its logits are the first to count.
        length = steps - (known + BEAMS - 1) // BEAMS
        new = steps * BEAMS + self._beams
        positions = torch.where(length < 0, new.minimum(known), known + length)
        texts = self._texts[:count]
        written = texts.gather(2, (length - 1).clamp(min=0)[..., None].expand(-1, BEAMS, -1))
        tokens = torch.where(length > 0, written[..., 0], prompt.gather(1, positions))

        column, own = self._entries[:entries], new[..., None]
        follows = self._follows[:count, :, :entries]
        seen = follows | (column < own.minimum(known[..., None])) | (column == own)
        mask = torch.zeros_like(seen, dtype=self._layers.dtype).masked_fill_(~seen, NEVER)

        def attend(layer: int, queries: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
            cache = self._cache[:count, layer]
            cache.scatter_(2, own[:, None].expand_as(memory), memory)
            return attention(queries, cache[:, :, :entries], mask[:, None])

        states = self._layers.decode(tokens, positions, self._audio[:count], attend)
        choices = self._candidates.of(states, texts, length[..., None], whole[:, 3:4, None] > 0)
        beams, tokens, logprobs = self._choose(*choices, length, settings[:, 2:3])
        longer = _rows(texts, beams)
        longer.scatter_(
            2, length.clamp(min=0)[..., None].expand(-1, 2 * BEAMS, -1), tokens[..., None]
        )

        running = ended < BEAMS
        writing, is_end, is_full = running & (length >= 0), tokens == self._end, length + 1 >= limit
        ending = writing & (is_end | is_full) & (self._ranks < BEAMS) & (logprobs > NEVER)
        self._keep_best(ending, longer, length + ~is_end, logprobs, steps == 0)
        ended += ending.sum(1, keepdim=True) + BEAMS * (writing & is_full)

        logprobs, going_on = logprobs.masked_fill(is_end, NEVER).topk(BEAMS)
        _update(writing, self._logprobs[:count], logprobs)
        _update(writing[..., None], texts, _rows(longer, going_on))
        _update(writing[..., None], follows, _rows(seen, beams.gather(1, going_on)))
        running = ended < BEAMS
        steps += running
        return torch.cat([~running, self._best[:count]], 1)

    def _choose(
        self,
        tokens: torch.Tensor,
        logprobs: torch.Tensor,
        length: torch.Tensor,
        temperature: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Twice as many continuations as beams, so that enough go on when some end.

        Gives the beam, the token and the whole text's log probability of each.
        """
        samples, width = temperature > 0, tokens.shape[-1]
        # All beams are alike before their first token, so only one of them may be continued.
        twins = ~samples & (length == 0) & (self._beams > 0)
        so_far = self._logprobs[: len(tokens)].masked_fill(twins, NEVER)
        totals = (so_far[..., None] + logprobs).flatten(1)
        noise = torch.empty_like(logprobs).exponential_().log_()
        drawn = (logprobs - temperature[..., None] * noise).argmax(-1) + self._beams * width
        chosen = torch.where(samples, drawn.repeat(1, 2), totals.topk(2 * BEAMS).indices)
        totals = totals.gather(1, chosen).masked_fill(samples & (self._ranks >= BEAMS), NEVER)
        return chosen // width, tokens.flatten(1).gather(1, chosen), totals

    def _keep_best(
        self,
        ending: torch.Tensor,
        texts: torch.Tensor,
        lengths: torch.Tensor,
        logprobs: torch.Tensor,
        is_new: torch.Tensor,
    ) -> None:
        best = self._best[: len(texts)]
        mean, rank = (logprobs / lengths).masked_fill(~ending, NEVER).max(1, keepdim=True)
        found = torch.cat([mean, lengths.gather(1, rank), _rows(texts, rank)[:, 0]], 1)
        _update(is_new | (mean > best[:, :1]), best, found)


def _rows(table: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
    """For each slot, the rows of its table that `numbers` names."""
    return table.gather(1, numbers[..., None].expand(-1, -1, table.shape[2]))


def _update(where: torch.Tensor, state: torch.Tensor, new: torch.Tensor) -> None:
    torch.where(where, new, state, out=state)

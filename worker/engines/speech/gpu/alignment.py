"""The times of a known text, from where the decoder listens as it reads it."""

import numpy as np
import torch
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray
from torch.nn import functional

from worker.engines.speech.gpu.layers import Layers, attention
from worker.engines.speech.network import Alignment, KnownText

_MEDIAN_TICKS = 7


def align(
    layers: Layers, heads: list[list[int]], special: Tokenizer, text: KnownText, audio: torch.Tensor
) -> Alignment:
    """`heads` are those, by layer and number, whose attention follows the speech."""
    read = [*text.opening, special.no_timestamps, *text.tokens, special.eot]
    tokens = torch.tensor([read], device=layers.device)
    positions = torch.arange(len(read), device=layers.device)
    listening = torch.zeros(len(read), text.ticks, device=layers.device)

    def attend_to_text(layer: int, queries: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        keys, values = memory.chunk(2, dim=1)
        return functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)

    def attend_to_audio(layer: int, queries: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        if own := [head for its_layer, head in heads if its_layer == layer]:
            keys = memory[0, own, : text.ticks].float()
            scores = queries[0, own].float() @ keys.mT / layers.head_size**0.5
            listening.add_(_smoothed(scores.softmax(-1)).sum(0))
        return attention(queries, memory)

    memory = layers.audio_memory(audio[None])
    states = layers.decode(tokens, positions, memory, attend_to_text, attend_to_audio)
    # Each token is heard while the one before it is read.
    first = len(text.opening)
    logits = functional.linear(states[0, first:-2], layers.output[: special.eot])
    probabilities = logits.softmax(-1, torch.float32).gather(1, tokens[0, first + 1 : -1, None])
    starts = _best_path(listening[first:-1].cpu().numpy())
    return Alignment(starts, probabilities[:, 0].tolist())


def _smoothed(weights: torch.Tensor) -> torch.Tensor:
    """How much more than the other tokens each attends to a tick, without lone peaks."""
    spread, mean = torch.std_mean(weights, dim=1, correction=0, keepdim=True)
    scores = (weights - mean) / spread.clamp(min=1e-12)
    padded = functional.pad(scores, (_MEDIAN_TICKS // 2,) * 2, "reflect")
    return padded.unfold(-1, _MEDIAN_TICKS, 1).median(-1).values


def _best_path(gains: NDArray[np.float32]) -> list[int]:
    """Dynamic time warping: the tick at which the path of most gain enters each token's row."""
    sums = np.cumsum(gains, axis=1, dtype=float)
    totals, entries = np.empty_like(sums), np.empty_like(sums)
    totals[0] = sums[0]
    for row in range(1, len(gains)):
        above = totals[row - 1]
        # Entering at a tick, from above or diagonally, forgoes the row's gains before that tick.
        entries[row] = np.maximum(above, np.r_[-np.inf, above[:-1]]) - (sums[row] - gains[row])
        totals[row] = np.maximum.accumulate(entries[row]) + sums[row]
    starts, tick = [0] * len(gains), gains.shape[1] - 1
    for row in range(len(gains) - 1, 0, -1):
        starts[row] = tick = int(entries[row, : tick + 1].argmax())
        if tick and totals[row - 1, tick - 1] >= totals[row - 1, tick]:
            tick -= 1
    return starts

"""The tokens that may come next in each beam, under Whisper's rules for timestamps."""

import math

import torch
from faster_whisper.tokenizer import Tokenizer
from torch.nn import functional

from worker.speech.gpu.layers import Layers
from worker.speech.network import BEAMS, NO_REPEAT_TOKENS, TICKS

NEVER = -math.inf

# Beam search looks no further than this. Sampling, too, draws from these and the timestamps.
_WORDS = 2 * BEAMS
_LATEST_FIRST_TICK = 50
# Matrix products are several times slower on other sizes.
_ROWS_STEP = 64


class Candidates:
    """Only the best few of the 50,000 words are kept, so the rules run on small tensors."""

    def __init__(self, layers: Layers, special: Tokenizer, suppressed: list[int]) -> None:
        self._end, self._first_time = special.eot, special.timestamp_begin
        output, device = layers.output, layers.device
        self._times = torch.arange(self._first_time, self._first_time + TICKS + 1, device=device)
        self._marks = torch.cat([self._times.new_tensor([self._end]), self._times])
        self._words = _padded(output[: self._end + 1])
        self._word_bias = output.new_zeros(len(self._words))
        self._word_bias[[token for token in suppressed if token < self._end]] = NEVER
        self._word_bias[self._end :] = NEVER
        self._mark_rows = _padded(output[self._marks])

    def of(
        self,
        states: torch.Tensor,
        texts: torch.Tensor,
        length: torch.Tensor,
        no_repeats: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Tokens and their log probabilities, by search and beam.

        `texts` holds the `length` tokens that each beam has written, and then zeros.
        """
        behind = torch.arange(1 - NO_REPEAT_TOKENS, 0, device=texts.device)
        last = texts.gather(-1, (length + behind).clamp(min=0).expand(-1, BEAMS, -1))
        runs = texts.unfold(-1, NO_REPEAT_TOKENS, 1)
        would_repeat = no_repeats & (runs[..., :-1] == last[..., None, :]).all(-1)
        # The end's own column is among those that are never chosen, so it stands for "no word".
        banned = torch.where(would_repeat, runs[..., -1], self._end).clamp(max=self._end)

        logits = functional.linear(states, self._words, self._word_bias)
        words, tokens = logits.scatter_(-1, banned, NEVER).topk(_WORDS)
        words = words.float()
        shares = logits.log_softmax(-1, torch.float32)
        all_words = words[..., :1] - shares.gather(-1, tokens[..., :1])
        marks = functional.linear(states, self._mark_rows).float()
        end, times = marks[..., :1], marks[..., 1 : len(self._marks)]

        # Timestamps come first, then in pairs between phrases, and never go back.
        is_first = length <= 0
        before, latest = (last[..., -2:] >= self._first_time).split(1, dim=-1)
        in_phrase, closed = latest & before, latest & ~before
        too_early = self._times < texts.amax(-1, keepdim=True) + ~closed
        too_late = is_first & (self._times > self._first_time + _LATEST_FIRST_TICK)
        times = times.masked_fill(too_early | too_late | in_phrase, NEVER)
        all_times = times.logsumexp(-1, keepdim=True)
        best_other = torch.maximum(words[..., :1].masked_fill(closed, NEVER), end)
        only_times = is_first | (all_times > best_other)

        end = end.masked_fill(only_times, NEVER)
        no_words = only_times | closed
        total = all_words.masked_fill(no_words, NEVER).logaddexp(end).logaddexp(all_times)
        logprobs = torch.cat([words.masked_fill(no_words, NEVER), end, times], -1) - total
        return torch.cat([tokens, self._marks.expand(*tokens.shape[:2], -1)], -1), logprobs


def _padded(rows: torch.Tensor) -> torch.Tensor:
    return functional.pad(rows, (0, 0, 0, -len(rows) % _ROWS_STEP))

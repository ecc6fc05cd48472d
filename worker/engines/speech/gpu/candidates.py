"""The tokens that may come next in each beam, under Whisper's rules for timestamps."""

import math

import torch
from faster_whisper.tokenizer import Tokenizer
from torch.nn import functional

from worker.engines.speech.gpu.layers import Layers
from worker.engines.speech.network import BEAMS, NO_REPEAT_TOKENS, TICKS

NEVER = -math.inf

# Beam search looks no further than this. Sampling, too, draws from these and the timestamps.
_BEST_WORDS = 2 * BEAMS
_LATEST_FIRST_TICK = 50
# Matrix products are several times slower on other sizes.
_ROWS_STEP = 64

# The rules see few columns: all the 50,000 words as one, the end of the text, and the timestamps.
_WORDS, _END, _TIMES = range(3)
# Which rule applies, by whether the last two tokens are timestamps, as the bits of a number.
_AFTER_A_PHRASE, _BEFORE_A_PHRASE, _AT_THE_START = 0b01, 0b11, 4


class Candidates:
    def __init__(self, layers: Layers, special: Tokenizer, suppressed: list[int]) -> None:
        self._end, self._first_time = special.eot, special.timestamp_begin
        output = layers.output
        self._word_rows = _padded(output[: self._end + 1])
        self._word_bias = output.new_zeros(len(self._word_rows))
        self._word_bias[[token for token in suppressed if token < self._end]] = NEVER
        self._word_bias[self._end :] = NEVER

        times = range(self._first_time, self._first_time + TICKS + 1)
        self._tokens = torch.tensor([0, self._end, *times], device=layers.device)
        self._rows = _padded(output[self._tokens])
        self._rules = torch.zeros(_AT_THE_START + 1, len(self._tokens), device=layers.device)
        self._rules[_AFTER_A_PHRASE, _WORDS] = NEVER
        self._rules[_BEFORE_A_PHRASE, _TIMES:] = NEVER
        self._rules[_AT_THE_START, :_TIMES] = NEVER
        self._rules[_AT_THE_START, _TIMES + _LATEST_FIRST_TICK + 1 :] = NEVER

    def of(
        self,
        states: torch.Tensor,
        texts: torch.Tensor,
        last: torch.Tensor,
        no_repeats: torch.Tensor | None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Tokens and their log probabilities, by search and beam.

        `texts` holds what each beam has written, and then zeros. `last` holds its last three
        tokens, with the first one repeated where it has fewer.
        """
        logits = functional.linear(states, self._word_rows, self._word_bias)
        if no_repeats is not None:
            runs = texts.unfold(-1, NO_REPEAT_TOKENS, 1)
            repeats = no_repeats & (runs[..., :-1] == last[..., None, :]).all(-1)
            # The end's column is never chosen here, so it stands for "no word".
            banned = torch.where(repeats, runs[..., -1], self._end).clamp(max=self._end)
            logits.scatter_(-1, banned, NEVER)
        best, words = logits.topk(_BEST_WORDS)
        among_words = logits.log_softmax(-1, torch.float32).gather(-1, words)

        columns = functional.linear(states, self._rows)[..., : len(self._tokens)].float()
        torch.sub(best[..., 0], among_words[..., 0], out=columns[..., _WORDS])
        is_time, latest = last >= self._first_time, texts.amax(-1)
        rule = is_time[..., -1].long().add_(is_time[..., -2], alpha=2)
        columns += self._rules[rule.masked_fill_(latest == 0, _AT_THE_START)]
        # Time never goes back, and stands still only between two phrases.
        earliest = latest + (rule != _AFTER_A_PHRASE)
        columns[..., _TIMES:].masked_fill_(self._tokens[_TIMES:] < earliest[..., None], NEVER)
        # A timestamp must come when all of them together are likelier than any other token.
        shares = columns.softmax(-1)
        other = (shares[..., _WORDS] * among_words[..., 0].exp()).maximum(shares[..., _END])
        only_times = shares[..., _TIMES:].sum(-1) > other
        columns[..., :_TIMES].masked_fill_(only_times[..., None], NEVER)

        logprobs = columns.log_softmax(-1)
        return (
            torch.cat([words, self._tokens[_END:].expand(*words.shape[:2], -1)], -1),
            torch.cat([among_words + logprobs[..., :_END], logprobs[..., _END:]], -1),
        )


def _padded(rows: torch.Tensor) -> torch.Tensor:
    return functional.pad(rows, (0, 0, 0, -len(rows) % _ROWS_STEP))

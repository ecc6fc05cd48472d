"""One answer's tokens, drawn one at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from worker.engines.language.networks import Logits, Read
from worker.engines.language.vocabulary import Allowed

_NEGLIGIBLE = 1e-7


class OutOfTokens(Exception):
    """The answer has reached `max_tokens`, or the end of the context window."""


@dataclass(frozen=True)
class Sampler:
    temperature: float
    top_p: float
    frequency_penalty: float
    presence_penalty: float
    random: np.random.Generator

    def draw(self, logits: Logits, allowed: Allowed, written: list[int]) -> int:
        scores = np.where(allowed, logits, -np.inf)
        seen, counts = np.unique(np.array(written, np.int64), return_counts=True)
        scores[seen] -= counts * self.frequency_penalty + self.presence_penalty
        best = int(scores.argmax())
        if not np.isfinite(scores[best]):
            raise FloatingPointError("The model gave a logit that is not finite")
        if self.temperature == 0:
            return best
        gaps = scores.astype(np.float64) - scores[best]
        likely = np.flatnonzero(gaps >= np.log(_NEGLIGIBLE) * self.temperature)
        likely = likely[np.argsort(-gaps[likely])]
        totals = np.exp(gaps[likely] / self.temperature).cumsum()
        kept = totals[totals.searchsorted(self.top_p * totals[-1])]
        return int(likely[totals.searchsorted(self.random.random() * kept)])


class Generation:
    def __init__(
        self,
        read: Read,
        prompt: list[int],
        max_tokens: int,
        sampler: Sampler,
        step_tokens: int,
        check: Callable[[], None],
    ) -> None:
        """The model reads `step_tokens` at most between two calls of `check`."""
        self.written: list[int] = []
        self._read = read
        self._unread = list(prompt)
        self._max_tokens = max_tokens
        self._sampler = sampler
        self._step_tokens = step_tokens
        self._check = check

    def choose(self, allowed: Allowed) -> int:
        """The model's next token, which is part of the answer only once it is added."""
        self._need_room()
        while self._unread:
            self._check()
            self._logits = self._read(self._unread[: self._step_tokens])
            del self._unread[: self._step_tokens]
        return self._sampler.draw(self._logits, allowed, self.written)

    def add(self, *tokens: int) -> None:
        for token in tokens:
            self._need_room()
            self.written.append(token)
            self._unread.append(token)

    def _need_room(self) -> None:
        if len(self.written) >= self._max_tokens:
            raise OutOfTokens

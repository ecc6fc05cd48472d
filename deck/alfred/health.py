"""What this process knows about each target: its breaker, and the work that it has in flight."""

import asyncio
import contextlib
import heapq
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable

from deck.alfred.targets import Candidate
from deck.config.schema import Breaker


class TargetHealth:
    def __init__(self) -> None:
        self.model_id: str | None = None
        """The model that last answered."""
        self.last_error = ""
        self.outstanding = 0
        self._failures = 0
        self._open_until = 0.0
        self.in_flight = 0
        self._capacity = 0
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    @property
    def is_open(self) -> bool:
        return time.monotonic() < self._open_until

    @property
    def is_failing(self) -> bool:
        return self._failures > 0

    def calling(self, breaker: Breaker) -> None:
        """After the cool-down one call tries the target, while the others keep away."""
        self._open_if_failing(breaker)

    def succeeded(self, model_id: str) -> None:
        self._failures, self._open_until, self.model_id = 0, 0, model_id

    def failed(self, breaker: Breaker, error: str) -> None:
        self._failures += 1
        self.last_error = error
        self._open_if_failing(breaker)

    def _open_if_failing(self, breaker: Breaker) -> None:
        if self._failures >= breaker.failures:
            self._open_until = time.monotonic() + breaker.cooldown_ms / 1000

    @contextlib.asynccontextmanager
    async def slot(self, capacity: int, priority: int) -> AsyncIterator[None]:
        """Wait for room at the target. Higher priorities go first, then earlier arrivals."""
        self._capacity = capacity
        admitted = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (-priority, next(self._arrivals), admitted))
        self.outstanding += 1
        try:
            self._admit()
            await admitted
            yield
        finally:
            self.outstanding -= 1
            if not admitted.cancelled():
                self.in_flight -= 1
                self._admit()

    def _admit(self) -> None:
        while self._waiting and self.in_flight < self._capacity:
            *_, admitted = heapq.heappop(self._waiting)
            if not admitted.cancelled():
                self.in_flight += 1
                admitted.set_result(None)


class Health:
    def __init__(self) -> None:
        self._targets: dict[tuple[str | None, ...], TargetHealth] = defaultdict(TargetHealth)

    def of(self, candidate: Candidate) -> TargetHealth:
        target = candidate.target
        return self._targets[target.name, target.instance, target.url]

    def seen(self) -> Iterable[tuple[tuple[str | None, ...], TargetHealth]]:
        """By name, instance and address."""
        return self._targets.items()

    def order(self, candidates: list[Candidate]) -> list[Candidate]:
        """By level, then the least busy. One with an open breaker is the last resort."""

        def load(candidate: Candidate) -> float:
            return self.of(candidate).outstanding / candidate.max_in_flight

        return sorted(candidates, key=lambda each: (self._standing(each), load(each)))

    def outranks(self, candidate: Candidate, other: Candidate) -> bool:
        return self._standing(candidate) < self._standing(other)

    def _standing(self, candidate: Candidate) -> tuple[bool, int]:
        return self.of(candidate).is_open, candidate.level

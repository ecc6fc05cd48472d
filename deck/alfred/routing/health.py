"""What this process knows about each target: its breaker, and the work that it has in flight."""

import asyncio
import contextlib
import heapq
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Literal

from contract.load import Load
from deck.alfred.routing.targets import Candidate
from deck.config.schema import Breaker, Config
from providers.base import Target

MOST_IN_FLIGHT = 256
"""A cap on what workers report. It bounds DECK's memory, and keeps within RunPod's rate limits."""
_CAPACITY_REPORT_VALID_S = 60
_WARM_FOR_S = 5
_TRY_LAST_WITHOUT_ENGINE_S = 3600


Cause = Literal["outage", "module"]


class TargetHealth:
    def __init__(self) -> None:
        self.model_id: str | None = None
        """The model that last answered."""
        self._errors: dict[Cause, str] = {}
        """The last error of each cause, with the latest at the end."""
        self.outstanding = 0
        self._failures: Counter[Cause] = Counter()
        self._opens_at = 1
        self.last_outcome_at = 0.0
        self._skipped_until = 0.0
        self.in_flight = 0
        self._candidate: Candidate
        """From the latest request, so that its limit follows the latest policy."""
        self._workers: dict[str, tuple[int, float]] = {}
        """Each worker's capacity, and when it reported that. The latest is last."""
        self._no_engine_until = 0.0
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    @property
    def last_error(self) -> str:
        return next(reversed(self._errors.values()), "")

    @property
    def is_open(self) -> bool:
        """The breaker stays open until the target answers, however long ago it failed."""
        return self._failures.total() >= self._opens_at

    @property
    def is_skipped(self) -> bool:
        """False with an open breaker once it is time for a trial call."""
        return self.is_open and time.monotonic() < self._skipped_until

    @property
    def lacks_engine(self) -> bool:
        return time.monotonic() < self._no_engine_until

    @property
    def is_failing(self) -> bool:
        return self._failures.total() > 0

    def is_ready(self, candidate: Candidate) -> bool:
        """Whether a call would go out at once: it has room, and answered a moment ago."""
        is_warm = time.monotonic() - self.last_outcome_at < _WARM_FOR_S and not self.is_failing
        return is_warm and self.outstanding < self.limit(candidate)

    def calling(self, breaker: Breaker) -> None:
        """Restart the cool-down of an open breaker, so that this call is the only trial."""
        self._open_if_failing(breaker)

    def succeeded(self, model_id: str) -> None:
        self.model_id, self.last_outcome_at = model_id, time.monotonic()
        self._failures.clear()
        self.forget_missing_engine()

    def end_outage(self) -> None:
        """The module's own failures, from before the outage, still count."""
        del self._failures["outage"]
        self._errors.pop("outage", None)

    def mark_engine_missing(self, error: str) -> None:
        """Try it last for a while: asking again may cost a cold start, for the same answer."""
        self._no_engine_until = time.monotonic() + _TRY_LAST_WITHOUT_ENGINE_S
        self._errors["module"] = error

    def forget_missing_engine(self) -> None:
        self._no_engine_until = 0

    def record_load(self, load: Load) -> None:
        self._workers.pop(load.worker, None)
        self._workers[load.worker] = load.capacity, time.monotonic()
        if len(self._workers) > MOST_IN_FLIGHT:
            del self._workers[next(iter(self._workers))]

    def limit(self, candidate: Candidate) -> int:
        """How many calls may be under way at once."""
        if not (candidate.follows_workers and self._workers):
            return candidate.max_in_flight
        *earlier, (capacity, _) = self._workers.values()
        if candidate.target.protocol != "local":
            since = time.monotonic() - _CAPACITY_REPORT_VALID_S
            capacity += sum(each for each, reported_at in earlier if reported_at > since)
            # Send twice the capacity, so that no worker idles and RunPod sees a need to scale up.
            capacity *= 2
        return min(max(capacity, 1), MOST_IN_FLIGHT)

    def failed(self, breaker: Breaker, error: str, *, is_outage: bool, times: int = 1) -> None:
        """`is_outage` means the whole worker is down, so an answer for any module will end it."""
        cause: Cause = "outage" if is_outage else "module"
        self._failures[cause] += times
        self._errors.pop(cause, None)
        self._errors[cause], self.last_outcome_at = error, time.monotonic()
        self._open_if_failing(breaker)

    def _open_if_failing(self, breaker: Breaker) -> None:
        self._opens_at = breaker.failures
        if self.is_open:
            self._skipped_until = time.monotonic() + breaker.cooldown_ms / 1000

    @contextlib.asynccontextmanager
    async def slot(self, candidate: Candidate, priority: int) -> AsyncIterator[None]:
        """Wait for room at the target. Higher priorities go first, then earlier arrivals."""
        self._candidate = candidate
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
        while self._waiting and self.in_flight < self.limit(self._candidate):
            *_, admitted = heapq.heappop(self._waiting)
            if not admitted.cancelled():
                self.in_flight += 1
                admitted.set_result(None)


class Health:
    def __init__(self) -> None:
        self._targets: dict[tuple[str | None, ...], TargetHealth] = defaultdict(TargetHealth)
        self._config: Config | None = None

    def follow(self, config: Config) -> None:
        """After an edit, forget which engines were missing, since the workers may be new."""
        if config is not self._config:
            self._config = config
            for health in self._targets.values():
                health.forget_missing_engine()

    def of(self, candidate: Candidate) -> TargetHealth:
        target = candidate.target
        return self._targets[target.name, target.instance, target.url]

    def answered(self, target: Target) -> None:
        """End its outage for every module. Even an error shows that it can be reached."""
        for (name, _, url), health in self._targets.items():
            if (name, url) == (target.name, target.url):
                health.end_outage()

    def seen(self) -> Iterable[tuple[tuple[str | None, ...], TargetHealth]]:
        """Each target's health, under its name, instance and address."""
        return self._targets.items()

    def order(self, candidates: list[Candidate]) -> list[Candidate]:
        """By level, then the least busy. One that is skipped or has no engine goes last."""

        def load(candidate: Candidate) -> float:
            health = self.of(candidate)
            return health.outstanding / health.limit(candidate)

        return sorted(candidates, key=lambda each: (self._sort_key(each), load(each)))

    def outranks(self, candidate: Candidate, other: Candidate) -> bool:
        return self._sort_key(candidate) < self._sort_key(other)

    def _sort_key(self, candidate: Candidate) -> tuple[bool, bool, int]:
        health = self.of(candidate)
        return health.lacks_engine, health.is_skipped, candidate.level

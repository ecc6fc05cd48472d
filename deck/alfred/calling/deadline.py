"""A request's deadline, and how its time is shared among attempts."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime

from contract.errors import BadInput, DeadlineExceeded
from contract.request import Request
from deck.alfred.routing.targets import Candidate
from providers.base import Job, Timeouts


def check_not_overdue(request: Request) -> None:
    """A deadline that had passed before the request was sent is its caller's mistake."""
    if (due := request.batch.batch_deadline) and due <= datetime.now(UTC):
        raise BadInput("batch.batch_deadline has already passed", code="DEADLINE_PASSED")


class Deadline:
    """Without `ttl_ms` or a batch deadline, only the attempts' own timeouts bound a request."""

    def __init__(self, request: Request) -> None:
        ttl_ms, due = request.envelope.ttl_ms, request.batch.batch_deadline
        seconds, self._name = min(
            (ttl_ms / 1000 if ttl_ms else math.inf, f"ttl_ms of {ttl_ms}"),
            ((due - datetime.now(UTC)).total_seconds() if due else math.inf, "batch_deadline"),
        )
        self._at = time.monotonic() + seconds
        self._pauses = 0
        self._paused_at = 0.0

    @property
    def remaining_s(self) -> float:
        return self._at - (self._paused_at if self._pauses else time.monotonic())

    def check(self) -> None:
        if self.remaining_s <= 0:
            raise self.exceeded()

    def exceeded(self) -> DeadlineExceeded:
        return DeadlineExceeded(f"The request's {self._name} has passed")

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock while a model or library loads, which happens only once."""
        if not self._pauses:
            self._paused_at = time.monotonic()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._at += time.monotonic() - self._paused_at

    @contextlib.asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        self.check()
        if self._at == math.inf:
            yield
            return

        async def watch() -> None:
            # Check again after each sleep, since a pause may have moved the deadline.
            while self.remaining_s > 0:  # noqa: ASYNC110
                await asyncio.sleep(self.remaining_s)
            timeout.reschedule(0)

        try:
            async with asyncio.timeout(None) as timeout:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            raise self.exceeded() from None


def owner_timeout_s(candidate: Candidate, job: Job) -> float:
    """The owner's `timeout_ms`, or else many times what a healthy target takes on a busy CPU."""
    if candidate.timeout_ms:
        return candidate.timeout_ms / 1000
    return 30 + job.size if candidate.is_external else 60 + 10 * job.size


def share_s(deadline: Deadline, job: Job, fallback: Candidate | None) -> float:
    """The part of the remaining time that an attempt may use and leave enough for `fallback`."""
    remaining = deadline.remaining_s
    return remaining - (min(remaining / 2, owner_timeout_s(fallback, job)) if fallback else 0)


def timeouts(
    request: Request, candidate: Candidate, job: Job, share_s: float, deadline: Deadline
) -> Timeouts:
    asked_ms = None if candidate.is_external else request.deployment.self_hosted.timeout_ms
    most_s = min(deadline.remaining_s, (request.envelope.provider_timeout_ms or math.inf) / 1000)
    total_s = max(min(share_s, most_s), 0.001)
    return Timeouts(
        run_s=asked_ms / 1000 if asked_ms else owner_timeout_s(candidate, job),
        cold_start_s=candidate.cold_start_ms / 1000,
        total_s=None if total_s == math.inf else total_s,
        spare_s=0 if total_s == math.inf else max(most_s - total_s, 0),
    )

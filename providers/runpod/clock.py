"""Timing a job at an endpoint: which seconds count towards its timeout."""

import asyncio
import math
import random
from dataclasses import dataclass, field
from time import monotonic
from typing import Self

from contract.errors import QueueTimeout, TargetTimeout
from providers.base import Timeouts
from providers.failures import timed_out
from providers.runpod.api import JobState

# How long a reported status is believed: a little more than the longest gap between two polls.
FRESH_S = 2.5
SHARING_S = 300
"""The most time that a job is let off for sharing a worker, which may instead be stuck."""
MOVING_S = 60
"""How long before a job began another's end shows that the worker is sound. Jobs that share it
all end late, so none may have ended since."""


@dataclass
class Endpoint:
    """The state that concurrent calls to one endpoint share."""

    clocks: set["Clock"] = field(default_factory=set)
    running: set["Clock"] = field(default_factory=set)
    worked_at: float = -math.inf
    """When it last reported one of them running or done. Short jobs are never seen running."""
    finished_at: float = -math.inf

    @property
    def is_working(self) -> bool:
        return monotonic() - self.worked_at <= FRESH_S


class Clock:
    """One job's timeout.

    Waiting behind DECK's other jobs does not count, so it never causes a paid fallback.
    """

    def __init__(self, timeouts: Timeouts, endpoint: Endpoint) -> None:
        self.timeouts = timeouts
        self.run_left = timeouts.run_s
        self.endpoint = endpoint
        self._cold_start_left = timeouts.cold_start_s
        self._sharing_left: float = SHARING_S
        self._free_s = 0.0
        self._statuses: set[str] = set()
        self._started_at = self._charged_at = monotonic()

    def __enter__(self) -> Self:
        self.endpoint.clocks.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.endpoint.clocks.discard(self)
        self.endpoint.running.discard(self)

    @property
    def total_left(self) -> float:
        return self._total_left(self._free_s)

    def _total_left(self, free_s: float) -> float:
        timeouts = self.timeouts
        if timeouts.total_s is None:
            return math.inf
        # A worker that finishes nothing may be stuck, and then the fallback needs its time.
        moving = self.endpoint.finished_at > self._started_at - MOVING_S
        later_s = min(free_s, timeouts.spare_s) if moving else 0
        return self._started_at + timeouts.total_s + later_s - monotonic()

    @property
    def spent(self) -> bool:
        return self.run_left <= 0 or self.total_left <= 0

    def left(self, grace_s: float = 0) -> float:
        """How long to wait for the next status.

        Up to `grace_s` of the wait may turn out not to count.
        """
        run_left = self._charged_at + self.run_left + grace_s - monotonic()
        return min(run_left, self._total_left(self._free_s + grace_s))

    def note(self, state: JobState) -> None:
        """What the endpoint says of the job."""
        endpoint = self.endpoint
        self._statuses.add(state.status)
        if not state.queued:
            endpoint.worked_at = monotonic()
        if state.running:
            endpoint.running.add(self)
        else:
            endpoint.running.discard(self)
        if state.status == "COMPLETED":
            endpoint.finished_at = monotonic()

    def charge(self, queued_s: float = 0) -> None:
        """Count the time since the last charge, of which up to `queued_s` was in the queue."""
        now = monotonic()
        elapsed, self._charged_at = now - self._charged_at, now
        queued_s = min(queued_s, elapsed)
        ran_s = elapsed - queued_s
        if self in self.endpoint.running:
            others_s = min(ran_s * (1 - 1 / len(self.endpoint.running)), self._sharing_left)
            self._sharing_left -= others_s
            self._free_s += others_s
            ran_s -= others_s
        self.run_left -= ran_s
        if self.endpoint.is_working:
            self._free_s += queued_s
        else:
            cold_s = min(queued_s, self._cold_start_left)
            self._cold_start_left -= cold_s
            self.run_left -= queued_s - cold_s

    async def wait_for_room(self) -> None:
        """After the job was turned away, which counts as time in the queue."""
        # Jobs that were turned away together must not all come back together.
        await asyncio.sleep(min(random.uniform(0.5, 1.5), self.left(FRESH_S)))  # noqa: S311
        self.charge(math.inf)
        if self.spent:
            raise self.timeout()

    def longest_s(self) -> float:
        """The longest that the job could rightly live, behind every call now under way."""
        timeouts = self.timeouts
        turns = sum(clock.timeouts.run_s + FRESH_S for clock in self.endpoint.clocks)
        return min(timeouts.cold_start_s + turns + SHARING_S, self.total_left + timeouts.spare_s)

    def timeout(self) -> TargetTimeout:
        """Names the limit that was reached, which the owner can find in their settings."""
        timeouts = self.timeouts
        limit = timeouts.run_s + timeouts.cold_start_s - self._cold_start_left
        if timeouts.total_s is not None and (self.total_left < 0.01 or timeouts.total_s < limit):
            # The caller's own limit may be too short for a healthy queue, so this is no outage.
            return timed_out(timeouts.total_s)
        error = timed_out(limit)
        return QueueTimeout(error.message) if self._statuses == {"IN_QUEUE"} else error

"""What a worker says of its own load.

Behind RunPod's queue only a job's output comes from the worker, so it goes there, as `load` beside
the response's fields. A DECK that does not know the field would refuse the response, so a request
must ask for it, and does so in `context.ambiente`, where every worker takes unknown names.
"""

import contextlib
from collections.abc import Callable, Iterator
from time import monotonic

from pydantic import ConfigDict, Field

from contract.base import Block, Count, Name

ASK_FOR_LOAD = "report_load"
QUEUE_IS_FULL = "The worker's queue is full"
"""The `error` with which a worker turns a job away. DECK knows it by these words."""


class Load(Block):
    model_config = ConfigDict(extra="ignore")

    worker: Name
    """Tells apart the workers behind one endpoint."""
    capacity: Count
    """How many of this module's jobs it takes at once. 0 if it does not run the module."""
    share_ms: float = Field(ge=0)
    """The job's part of the worker's time."""
    idle_ms: float = Field(default=0, ge=0)
    """On RunPod Serverless, how long the worker had been without a job when this one came."""
    startup_ms: float | None = Field(default=None, ge=0)
    """On RunPod Serverless, with a worker's first job: how long the worker took to start."""


class TimeShare:
    """Divides each moment evenly among the jobs under way, so their shares add up to the whole."""

    def __init__(self) -> None:
        self._jobs = 0
        self._each_s = 0.0
        self._counted_at = monotonic()

    @contextlib.contextmanager
    def job(self) -> Iterator[Callable[[], float]]:
        """Gives a function for the job's share so far, in seconds."""
        before_s = self._count()
        self._jobs += 1
        try:
            yield lambda: self._count() - before_s
        finally:
            self._count()
            self._jobs -= 1

    def _count(self) -> float:
        """A running total: the share that a job would have if it had run since the start."""
        now = monotonic()
        if self._jobs:
            self._each_s += (now - self._counted_at) / self._jobs
        self._counted_at = now
        return self._each_s

"""Jobs and their results, in bounded memory, with RunPod's statuses."""

import asyncio
import time
import uuid
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import orjson
from pydantic import BaseModel, Field

from contract.base import Block
from contract.errors import NotFound, QueueFull
from contract.load import QUEUE_IS_FULL
from worker.server.handler import JobResult

Handle = Callable[[object, Callable[[], None], Callable[[Block], None]], Awaitable[JobResult]]

_WEEK_MS = 7 * 24 * 3600 * 1000


class Policy(BaseModel):
    """In milliseconds. A CPU is slow, so a job has no time limit unless it asks for one."""

    ttl: float = Field(default=24 * 3600 * 1000, gt=0, le=_WEEK_MS)
    execution_timeout: float | None = Field(
        default=None, gt=0, le=_WEEK_MS, alias="executionTimeout"
    )


@dataclass(frozen=True)
class Limits:
    jobs: int
    keep_results_s: float
    keep_read_s: float = 35
    """Long enough for a client to ask again, if the reply was lost on its way."""
    input_bytes: int = 500_000_000
    results: int = 10_000
    result_bytes: int = 250_000_000


@dataclass(eq=False)
class Job:
    input_bytes: int
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    status: str = "IN_QUEUE"
    outcome: JobResult | None = None
    submitted: float = field(default_factory=time.monotonic)
    began: float | None = None
    ended: float | None = None
    final: asyncio.Event = field(default_factory=asyncio.Event)
    parts: list[dict[str, object]] = field(default_factory=list)
    """Streamed, and not yet read."""
    part_count: int = 0
    news: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None
    timers: list[asyncio.TimerHandle] = field(default_factory=list)

    @property
    def result_bytes(self) -> int:
        return len(self.outcome.output) if self.outcome else 0

    def add_part(self, part: Block) -> None:
        if not self.ended:
            self.parts.append({"output": {"part": self.part_count, "data": part.model_dump()}})
            self.part_count += 1
            self.news.set()

    def take_stream(self) -> bytes:
        parts, self.parts = self.parts, []
        if not self.ended:
            self.news.clear()
        return orjson.dumps({"id": self.id, "status": self.status, "stream": parts})

    def as_json(self) -> bytes:
        reply: dict[str, object] = {"id": self.id, "status": self.status}
        if waited_until := self.began or self.ended:
            reply["delayTime"] = round((waited_until - self.submitted) * 1000)
            if self.ended:
                reply["executionTime"] = round((self.ended - waited_until) * 1000)
        if self.outcome:
            reply["output"] = orjson.Fragment(self.outcome.output)
            if self.outcome.error:
                reply["error"] = self.outcome.error
        return orjson.dumps(reply)


class Jobs:
    def __init__(self, handle: Handle, limits: Limits) -> None:
        self._handle = handle
        self._limits = limits
        self._open: dict[str, Job] = {}
        self._ended: OrderedDict[str, Job] = OrderedDict()
        self._input_bytes = 0
        self._result_bytes = 0
        self._totals: Counter[str] = Counter()

    def check_room(self, input_bytes: int) -> None:
        too_large = self._input_bytes + input_bytes > self._limits.input_bytes
        if len(self._open) >= self._limits.jobs or (self._open and too_large):
            raise QueueFull(QUEUE_IS_FULL)

    def submit(self, job_input: object, input_bytes: int, policy: Policy) -> Job:
        self.check_room(input_bytes)
        job = Job(input_bytes)
        self._open[job.id] = job
        self._input_bytes += input_bytes
        job.task = asyncio.create_task(self._run(job, job_input, policy))
        self._after(policy.ttl / 1000, job, self.forget)
        return job

    def find(self, job_id: str) -> Job:
        if job := self._open.get(job_id) or self._ended.get(job_id):
            return job
        raise NotFound("No such job. It may have expired.")

    def mark_delivered(self, job: Job) -> None:
        """A result that was read expires sooner, and is the first to be dropped when memory runs
        short."""
        if job.id in self._ended:
            self._ended.move_to_end(job.id, last=False)
            self._after(self._limits.keep_read_s, job, self.forget)

    def cancel(self, job: Job) -> None:
        self._end(job, "CANCELLED")

    def counts(self) -> dict[str, int]:
        running = sum(job.status == "IN_PROGRESS" for job in self._open.values())
        return {
            "completed": self._totals["COMPLETED"],
            "failed": self._totals["FAILED"] + self._totals["TIMED_OUT"],
            "inProgress": running,
            "inQueue": len(self._open) - running,
            "retried": 0,
        }

    async def _run(self, job: Job, job_input: object, policy: Policy) -> None:
        def begin() -> None:
            if job.status == "IN_QUEUE":
                job.status, job.began = "IN_PROGRESS", time.monotonic()
                job.news.set()
                if policy.execution_timeout:
                    self._after(policy.execution_timeout / 1000, job, self._time_out)

        try:
            outcome = await self._handle(job_input, begin, job.add_part)
            job.task = None
            self._end(job, "FAILED" if outcome.error else "COMPLETED", outcome)
        finally:
            self._end(job, "FAILED")

    def _time_out(self, job: Job) -> None:
        self._end(job, "TIMED_OUT")

    def _end(self, job: Job, status: str, outcome: JobResult | None = None) -> None:
        if self._open.pop(job.id, None) is None:
            return
        if job.task:
            job.task.cancel()
        job.status, job.outcome, job.ended, job.task = status, outcome, time.monotonic(), None
        job.final.set()
        job.news.set()
        self._totals[status] += 1
        self._input_bytes -= job.input_bytes
        self._result_bytes += job.result_bytes
        while self._ended and (
            len(self._ended) >= self._limits.results
            or self._result_bytes > self._limits.result_bytes
        ):
            self.forget(next(iter(self._ended.values())))
        self._ended[job.id] = job
        self._after(self._limits.keep_results_s, job, self.forget)

    def forget(self, job: Job) -> None:
        self._time_out(job)
        if self._ended.pop(job.id, None):
            self._result_bytes -= job.result_bytes
        for timer in job.timers:
            timer.cancel()
        job.timers.clear()

    def _after(self, seconds: float, job: Job, action: Callable[[Job], None]) -> None:
        job.timers.append(asyncio.get_running_loop().call_later(seconds, action, job))

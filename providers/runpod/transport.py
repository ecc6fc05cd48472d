"""Joins the queue protocol to the dialect of the worker behind it."""

import asyncio
from dataclasses import replace
from functools import partial

import aiohttp

from contract.errors import TargetFailure, TargetTimeout, Unsupported
from providers.base import Answer, ChatJob, Job, SpeechJob, Target, Timeouts, Transport
from providers.catalogue import why_unsupported
from providers.failures import timed_out
from providers.replies import invalid
from providers.runpod import deck_worker, stock_worker
from providers.runpod.api import Api, JobInput, JobState
from providers.runpod.queue import Queue
from providers.runpod.websocket import OnPart, Sockets, is_socket
from providers.session import new_session

PROBE_TIMEOUT_S = 5.0


class RunPodTransport(Transport):
    """For the protocols `runpod`, `runpod-faster-whisper` and `local`, by HTTP or WebSocket."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._queue = Queue()
        self._sockets = Sockets(self._http)

    def estimate_usd(self, target: Target, job: Job) -> float | None:
        # Time on the endpoint is what is paid for, and that is not known in advance.
        return 0.0 if target.usd_per_hour == 0 else None

    async def call(self, target: Target, job: Job, timeouts: Timeouts) -> Answer:
        if reason := why_unsupported(target.protocol, target.provider, target.model, job.options):
            raise Unsupported(f"{target.name} {reason}", unbilled=True)
        streams = isinstance(job, ChatJob) and job.listener and deck_worker.part_reader(target, job)
        if target.protocol == "runpod-faster-whisper" and isinstance(job, SpeechJob):
            given = partial(stock_worker.job_input, target, job)
            state = await self._run(target, given, timeouts, None)
            answer = stock_worker.answer(target, job, _output(target, state))
        else:
            given = partial(deck_worker.job_input, job)
            state = await self._run(target, given, timeouts, streams or None)
            if state.status == "FAILED":
                deck_worker.raise_fault(target, state.output)
            answer = deck_worker.answer(target, job, _output(target, state))
        return replace(answer, cost_usd=_cost(target, state, answer))

    async def _run(
        self, target: Target, job_input: JobInput, timeouts: Timeouts, on_part: OnPart
    ) -> JobState:
        if is_socket(target):
            return await self._sockets.run(target, job_input, timeouts, on_part)
        return await self._queue.run(Api(self._http(), target, on_part), job_input, timeouts)

    async def probe(self, target: Target) -> None:
        """Check that the endpoint is there and takes the key. Starts no worker."""
        try:
            async with asyncio.timeout(PROBE_TIMEOUT_S):
                if is_socket(target):
                    await self._sockets.probe(target)
                else:
                    await Api(self._http(), target).health()
        except TimeoutError:
            raise timed_out(PROBE_TIMEOUT_S) from None

    async def close(self) -> None:
        await self._queue.close()
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    def _http(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = new_session()
        return self._session


def _output(target: Target, state: JobState) -> object:
    if state.status == "TIMED_OUT":
        raise TargetTimeout(f"{target.name} timed the job out")
    if state.status != "COMPLETED":
        raise TargetFailure(f"{target.name} ended the job as {state.status}")
    if state.output is None:
        raise invalid(target, "the job completed with no output, as when its result is too large")
    return state.output


def _cost(target: Target, state: JobState, answer: Answer) -> float | None:
    """A worker is paid for once, however many jobs it runs at a time, and also while it idles."""
    if not target.usd_per_hour:
        return target.usd_per_hour
    paid_ms = state.executed_ms
    if load := answer.load:
        # A worker's first job pays for the idle time after its last. Each later one pays for
        # putting that off, or for a new one if the worker had been stopped.
        idle_ms = target.idle_timeout_s * 1000
        gap_ms = (
            min(load.idle_ms, idle_ms) if load.startup_ms is None else load.startup_ms + idle_ms
        )
        paid_ms = load.share_ms + gap_ms
    return None if paid_ms is None else paid_ms / 3_600_000 * target.usd_per_hour

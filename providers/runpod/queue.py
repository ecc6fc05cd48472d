"""A job's life in the queue: submitted once, polled to its end, cancelled if DECK gives up."""

import asyncio
import contextlib
import math
from collections import defaultdict
from time import monotonic

import orjson
from yarl import URL

from contract.errors import (
    RateLimited,
    TargetFailure,
    TargetRefused,
    TargetUnavailable,
    Unsupported,
)
from providers.base import Timeouts
from providers.replies import invalid
from providers.runpod.api import WAIT_S, Api, JobInput, JobState, WorkerQueueFull
from providers.runpod.clock import FRESH_S, SHARING_S, Clock, Endpoint

MAX_BODY_BYTES = 20_000_000

_FIRST_REPLY_S = WAIT_S + 0.25
_POLL_ATTEMPTS = 4
# RunPod allows 200 polls a second, and 10 cancellations.
_POLLS_A_SECOND = 150
_LONGEST_GAP_S = 2
_CANCEL_TIMEOUT_S = 30
_CLOSE_WAIT_S = 3
# RunPod's own time limits only clean up after a DECK that died. This margin lets DECK's timeout
# fire first.
_POLICY_MARGIN_S = 10
_WEEK_S = 7 * 24 * 3600


class Queue:
    def __init__(self) -> None:
        self._endpoints: defaultdict[URL, Endpoint] = defaultdict(Endpoint)
        self._cancellations: set[asyncio.Task[None]] = set()

    async def run(self, api: Api, job_input: JobInput, timeouts: Timeouts) -> JobState:
        """The job's final state."""
        with Clock(timeouts, self._endpoints[api.base]) as clock:
            while True:
                try:
                    return await self._run_once(api, job_input, clock)
                except RateLimited as refusal:
                    # The job was not taken. Where DECK's own work is the cause, it waits its turn.
                    if not (isinstance(refusal, WorkerQueueFull) or clock.endpoint.is_working):
                        raise
                await clock.wait_for_room()

    async def _run_once(self, api: Api, job_input: JobInput, clock: Clock) -> JobState:
        # A task of its own, so that it can outlive this call and still bring the id to cancel.
        submission = asyncio.create_task(api.submit(_body(api, job_input, clock)))
        try:
            return await _follow(api, submission, clock)
        except BaseException:
            cancellation = asyncio.create_task(_cancel(api, submission))
            self._cancellations.add(cancellation)
            cancellation.add_done_callback(self._cancellations.discard)
            if submission.done():
                await asyncio.wait([cancellation], timeout=min(max(clock.total_left, 0.5), 2))
            raise

    async def close(self) -> None:
        """Give the cancellations still under way a moment to arrive."""
        if self._cancellations:
            _, late = await asyncio.wait(self._cancellations, timeout=_CLOSE_WAIT_S)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)


def _body(api: Api, job_input: JobInput, clock: Clock) -> bytes:
    body = orjson.dumps({"input": job_input(), "policy": _policy(clock)})
    if len(body) > MAX_BODY_BYTES and api.target.protocol != "local":
        raise Unsupported(
            f"The job takes {len(body):,} bytes once encoded, "
            f"and {api.target.name} accepts {MAX_BODY_BYTES:,}",
            unbilled=True,
        )
    return body


def _policy(clock: Clock) -> dict[str, int]:
    """The margin also meets RunPod's least values: 10 s for ttl and 5 s for execution."""
    seconds = {"ttl": clock.longest_s(), "executionTimeout": clock.timeouts.run_s + SHARING_S}
    return {
        name: round(min(max(value, 0) + _POLICY_MARGIN_S, _WEEK_S) * 1000)
        for name, value in seconds.items()
    }


async def _follow(api: Api, submission: asyncio.Task[JobState], clock: Clock) -> JobState:
    # However short the timeouts, only the first reply tells whether the job was merely queued.
    await asyncio.wait([submission], timeout=clock.left(max(_FIRST_REPLY_S - clock.run_left, 0)))
    if not submission.done():
        raise clock.timeout()
    state = submission.result()
    job_id = state.id
    if state.running:
        clock.endpoint.running.add(clock)
    clock.charge(math.inf if state.queued else (state.queued_ms or 0) / 1000)
    if clock.spent:
        clock.note(state)
        raise clock.timeout()

    gap_s = 0.05
    while True:
        clock.note(state)
        if state.final:
            return state
        if job_id is None or not (state.queued or state.running):
            raise invalid(api.target, "it has no job id, or a status that is not known")
        if clock.spent:
            raise clock.timeout()
        queued_s = FRESH_S if state.queued else 0
        jobs = len(clock.endpoint.clocks)
        least_gap_s = min(jobs / _POLLS_A_SECOND, _LONGEST_GAP_S)
        try:
            async with asyncio.timeout(clock.left(FRESH_S if jobs > 1 else queued_s)):
                state = await _poll(api, job_id, state, max(gap_s, least_gap_s))
        except TimeoutError:
            raise clock.timeout() from None
        clock.charge(queued_s)
        gap_s = min(gap_s * 1.5, WAIT_S)


async def _poll(api: Api, job_id: str, before: JobState, gap_s: float) -> JobState:
    """The job's state. With no news, it takes at least `gap_s`, to spare the endpoint."""
    asked_at, failed = monotonic(), 0
    while True:
        try:
            state = await api.status(job_id)
            break
        except RateLimited:
            # A rate limit on polling does not mean that the job failed.
            await asyncio.sleep(_LONGEST_GAP_S)
            return before
        except TargetRefused:
            # A worker that restarted has forgotten the job. It was accepted, so it may have been
            # paid for.
            raise TargetFailure(f"{api.target.name} no longer knows the job") from None
        except TargetFailure as error:
            failed += 1
            if failed == _POLL_ATTEMPTS:
                kind = TargetUnavailable if isinstance(error, TargetUnavailable) else type(error)
                raise kind(f"The job could not be followed. {error.message}") from None
            await asyncio.sleep(0.1 * 2**failed)
    if state.status == before.status and not state.stream:
        await asyncio.sleep(asked_at + gap_s - monotonic())
    return state


async def _cancel(api: Api, submission: asyncio.Task[JobState]) -> None:
    # If this fails, the job's ttl ends it.
    with contextlib.suppress(TargetFailure, TimeoutError):
        async with asyncio.timeout(_CANCEL_TIMEOUT_S):
            state = await submission
            while state.id and not state.final:
                with contextlib.suppress(RateLimited):
                    await api.cancel(state.id)
                    return
                await asyncio.sleep(_LONGEST_GAP_S)

"""The worker's `/ws/voice`: the same jobs, one at a time on a socket that stays open between them.

The worker reports each change of status as it happens, so nothing is polled. Closing the socket
cancels its job.
"""

import asyncio
import contextlib
import math
from collections import defaultdict
from collections.abc import Callable
from time import monotonic
from typing import Any

import aiohttp
import orjson

from contract.load import QUEUE_IS_FULL
from contract.runtime.tls import client_context
from providers import failures
from providers.base import Target, Timeouts
from providers.replies import MAX_REPLY_BYTES, decode, invalid, parse
from providers.runpod.api import JobInput, JobState, WorkerQueueFull
from providers.runpod.clock import Clock, Endpoint
from providers.session import authorization

Socket = aiohttp.ClientWebSocketResponse
OnPart = Callable[[object], None] | None

# A router on the way may forget an idle connection, and tell neither end.
_REUSE_WITHIN_S = 60
_TICK_S = 1


def is_socket(target: Target) -> bool:
    return (target.url or "").startswith(("ws://", "wss://"))


class _Unanswered(Exception):
    """The socket closed before the worker had taken the job."""


class Sockets:
    def __init__(self, session: Callable[[], aiohttp.ClientSession]) -> None:
        self._session = session
        self._idle: defaultdict[object, list[tuple[Socket, float]]] = defaultdict(list)
        self._endpoints: defaultdict[str | None, Endpoint] = defaultdict(Endpoint)
        self._closing: set[asyncio.Task[bool]] = set()

    async def run(
        self, target: Target, job_input: JobInput, timeouts: Timeouts, on_part: OnPart
    ) -> JobState:
        """The job's final state."""
        idle = self._idle[target.url, target.key, target.tls_bundle]
        with Clock(timeouts, self._endpoints[target.url]) as clock:
            while True:
                reused = self._reusable(idle)
                socket = reused or await self._open_in_time(target, clock)
                try:
                    state = await _follow(target, socket, job_input, clock, on_part)
                except WorkerQueueFull:
                    idle.append((socket, monotonic()))
                    await clock.wait_for_room()
                except BaseException as error:
                    self._close(socket)
                    if not isinstance(error, _Unanswered):
                        raise
                    if reused is None:
                        raise failures.dropped(target) from None
                else:
                    idle.append((socket, monotonic()))
                    return state

    async def probe(self, target: Target) -> None:
        self._close(await self._open(target))

    def _reusable(self, idle: list[tuple[Socket, float]]) -> Socket | None:
        while idle and monotonic() - idle[0][1] > _REUSE_WITHIN_S:
            self._close(idle.pop(0)[0])
        return idle.pop()[0] if idle else None

    def _close(self, socket: Socket) -> None:
        """Without waiting for the other end, which may be stuck."""
        closing = asyncio.create_task(socket.close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)

    async def _open_in_time(self, target: Target, clock: Clock) -> Socket:
        """A load balancer holds the handshake while it starts a worker."""
        try:
            async with asyncio.timeout(clock.left(clock.timeouts.cold_start_s)):
                socket = await self._open(target)
        except TimeoutError:
            clock.charge(math.inf)
            raise clock.timeout() from None
        clock.charge(math.inf)
        return socket

    async def _open(self, target: Target) -> Socket:
        try:
            return await self._session().ws_connect(
                target.url or "",
                headers=authorization(target),
                ssl=client_context(target.tls_bundle),
                max_msg_size=MAX_REPLY_BYTES,
            )
        except aiohttp.WSServerHandshakeError as error:
            message = f"{target.name} answered HTTP {error.status}"
            raise failures.status_failure(message, error.status, None) from None
        except (aiohttp.ClientError, OSError):
            raise failures.unreachable(target) from None


async def _follow(
    target: Target, socket: Socket, job_input: JobInput, clock: Clock, on_part: OnPart
) -> JobState:
    async def receive(first: bool) -> aiohttp.WSMessage | None:
        with contextlib.suppress(aiohttp.ClientError, OSError):
            if first:
                await socket.send_str(orjson.dumps({"input": job_input()}).decode())
            return await socket.receive()
        return None

    state = None
    while state is None or not state.final:
        receiving = asyncio.create_task(receive(first=state is None))
        try:
            await _wait(receiving, state, clock)
        finally:
            receiving.cancel()
        message = receiving.result()
        if message is None or message.type is not aiohttp.WSMsgType.TEXT:
            raise failures.dropped(target) if state else _Unanswered
        frame = decode(target, message.data.encode())
        state = parse(target, JobState, frame)
        if frame.get("error") == QUEUE_IS_FULL:
            raise WorkerQueueFull(QUEUE_IS_FULL)
        if not (state.queued or state.running or state.final):
            raise invalid(target, "it has a status that is not known")
        clock.note(state)
        if on_part:
            for part in state.stream or []:
                on_part(part.output)
    return state


async def _wait(receiving: asyncio.Task[Any], state: JobState | None, clock: Clock) -> None:
    """Wait while counting towards the timeout.

    The last status stays true, since the worker reports every change.
    """
    queued_s = math.inf if state and state.queued else 0
    while not receiving.done():
        await asyncio.wait([receiving], timeout=min(_TICK_S, clock.left(queued_s)))
        clock.charge(queued_s)
        if state:
            clock.note(state)
        if clock.spent and not receiving.done():
            raise clock.timeout()

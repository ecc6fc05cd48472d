"""Parsing users' files in child processes, which are shared fairly among users."""

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar
from uuid import UUID
from weakref import WeakValueDictionary

from deck.config.schema import MEGABYTE, Limits

P = ParamSpec("P")
T = TypeVar("T")

SMALL_TEXT_BYTES = MEGABYTE
"""Plain text or JSON up to this size is quickly read, in little memory."""


class ParserSlots:
    """Limits how many files are parsed at once.

    A user's batches may take a third of the slots, and their other requests another third. So
    they never wait behind their own batch, and no one user can keep the others waiting.
    """

    def __init__(self, per_user: int) -> None:
        self._per_user = per_user
        self._all = asyncio.Semaphore(3 * per_user)
        self._shares: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def held_by(self, user_id: UUID, is_batch: bool) -> AsyncIterator[None]:
        share = self._shares.setdefault((user_id, is_batch), asyncio.Semaphore(self._per_user))
        async with share, self._all:
            yield


_SLOTS = ParserSlots(per_user=min(max(2, len(os.sched_getaffinity(0)) // 4), 4))


@dataclass(frozen=True)
class Parser:
    """Runs a function on a user's file. The child imports its module, so keep that light."""

    user_id: UUID
    limits: Limits
    is_batch: bool = False

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """In a child process, which a cancellation kills."""
        from media import sandbox  # Imported late, so that the daemon starts sooner.

        caps = sandbox.Caps(self.limits.parse_memory_mb, self.limits.parse_seconds)
        async with _SLOTS.held_by(self.user_id, self.is_batch):
            with ParserThread() as thread:
                work = partial(function, *args, **kwargs)
                return await thread.run(lambda: sandbox.run(work, caps, thread.stop))

    async def read(
        self,
        function: Callable[Concatenate[bytes, P], T],
        data: bytes,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """For plain text or JSON, which needs a child process only if it is large."""
        if len(data) <= SMALL_TEXT_BYTES:
            with ParserThread() as thread:
                return await thread.run(partial(function, data, *args, **kwargs))
        return await self.run(function, data, *args, **kwargs)


class ParserThread:
    """A thread for one parse, so that it holds up no other request's file work."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.opened = contextlib.ExitStack()
        """Files that the parse reads. They are closed on its thread, after it has ended."""
        self._thread = ThreadPoolExecutor(1, "parser")

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def __enter__(self) -> "ParserThread":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        self._thread.submit(self.opened.close)
        self._thread.shutdown(wait=False)

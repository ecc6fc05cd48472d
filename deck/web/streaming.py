"""Replies that are sent in parts, while their request runs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from typing import Any

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from deck.alfred.execution import Reply
from deck.alfred.outcome import Source
from deck.alfred.run import Listener
from deck.web.caller import Caller


class Running:
    def __init__(
        self, caller: Caller, reading: Awaitable[object], streams: Callable[[], bool]
    ) -> None:
        self._news: asyncio.Queue[tuple[Any, Source] | None] = asyncio.Queue()
        self._next: tuple[Any, Source] | None = None

        def listener() -> Listener | None:
            return (lambda *news: self._news.put_nowait(news)) if streams() else None

        self.task = asyncio.create_task(caller.execute(reading, listener))
        self.task.add_done_callback(lambda _: self._news.put_nowait(None))

    async def first_source(self) -> Source | None:
        """Wait for the first part, or for the end if there is none.

        The status line waits for this, so that an earlier failure is an HTTP error.
        """
        self._next = await self._news.get()
        return self._next[1] if self._next else None

    async def parts(self) -> AsyncIterator[Any]:
        while self._next:
            yield self._next[0]
            self._next = await self._news.get()

    @property
    def reply(self) -> Reply:
        """Once there are no more parts."""
        return self.task.result()


@contextlib.contextmanager
def started(
    caller: Caller, reading: Awaitable[object], streams: Callable[[], bool]
) -> Iterator[Running]:
    """Run the request that `reading` builds. `streams` is asked after that has been read."""
    running = Running(caller, reading, streams)
    try:
        yield running
    except BaseException:
        running.task.cancel()
        raise


class Stream(StreamingResponse):
    """However the stream ends, the work behind it ends too."""

    def __init__(
        self,
        body: AsyncIterator[bytes],
        running: Running,
        headers: Mapping[str, str] | None = None,
        media_type: str = "text/event-stream",
    ) -> None:
        unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        super().__init__(body, headers={**(headers or {}), **unbuffered}, media_type=media_type)
        self._running = running

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._running.task.cancel()

"""An engine that loads on first use, in the background."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from contract.errors import ModelLoading, SetupError
from worker.models.store import Report

log = logging.getLogger(__name__)

T = TypeVar("T")

_RETRY_AFTER_S = 300


class Lazy(Generic[T]):
    def __init__(self, name: str, load: Callable[[Report], T]) -> None:
        self.name = name
        self.progress = f"Loading {name}"
        self._load = load
        self._attempt: Future[T] | None = None

    def drop(self) -> T | None:
        """Forget the engine, and give it if it had loaded."""
        attempt = self._attempt
        if attempt is None or not attempt.done() or attempt.exception():
            return None
        self._attempt = None
        return attempt.result()

    async def get(self) -> T:
        """Wait for the engine, trying again if an earlier attempt failed."""
        if self._attempt and self._attempt.done() and self._attempt.exception():
            self._attempt = None
        attempt = self._start()
        return attempt.result() if attempt.done() else await asyncio.wrap_future(attempt)

    async def is_ready(self, within_s: float) -> bool:
        """A failure is raised even if it came between two calls. The next call tries again."""
        attempt = self._start()
        if not attempt.done():
            await asyncio.to_thread(wait, [attempt], within_s)
        if not attempt.done():
            return False
        if error := attempt.exception():
            if self._attempt is attempt:
                self._attempt = None
            raise error
        return True

    def _start(self) -> Future[T]:
        if self._attempt is None:
            self._attempt = Future()
            self._attempt.set_running_or_notify_cancel()  # so that no waiter can cancel it
            self.progress = f"Loading {self.name}"
            threading.Thread(target=self._run, args=[self._attempt], daemon=True).start()
        return self._attempt

    def _run(self, attempt: Future[T]) -> None:
        try:
            engine = self._load(self._report)
        except Exception as error:  # noqa: BLE001 - no content is involved, so it may be quoted
            known = isinstance(error, SetupError)
            message = str(error) if known else f"Cannot load {self.name}: {error!r:.300}"
            log.error("%s", message)
            attempt.set_exception(SetupError(message))
        else:
            log.info("Loaded %s", self.name)
            attempt.set_result(engine)

    def _report(self, progress: str) -> None:
        if progress.partition(":")[0] != self.progress.partition(":")[0]:
            log.info("%s", progress.partition(":")[0])
        self.progress = progress


class Deferred(Generic[T]):
    """A further model of an engine, which loads when a job first turns out to need it."""

    def __init__(self, name: str, load: Callable[[Report], T], caller_awaits: bool) -> None:
        """With `caller_awaits`, a job does not wait for it but ends with ModelLoading."""
        self._lazy = Lazy(name, load)
        self._caller_awaits = caller_awaits
        self._is_awaited = False
        self._failure = -math.inf, ""

    @property
    def _has_just_failed(self) -> bool:
        return time.monotonic() - self._failure[0] <= _RETRY_AFTER_S

    async def get(self) -> T:
        while progress := await self.load():
            self._is_awaited = True
            if self._caller_awaits:
                raise ModelLoading(progress)
        if self._has_just_failed:
            raise SetupError(self._failure[1])
        return await self._lazy.get()

    async def load(self) -> str | None:
        """Start or go on loading. Gives what it is doing, if it still is a second from now."""
        try:
            # Or each job of a machine with no network would wait for the same failure.
            if not self._has_just_failed and not await self._lazy.is_ready(within_s=1):
                return self._lazy.progress
        except SetupError as error:
            self._failure = time.monotonic(), error.message
        self._is_awaited = False
        return None

    async def progress(self) -> str | None:
        """As `load`, but only while a job waits for the model."""
        return await self.load() if self._is_awaited else None

    def drop(self) -> T | None:
        return self._lazy.drop()

"""An engine that loads on first use, in the background."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from contract.errors import SetupError
from worker.models.store import Report

log = logging.getLogger(__name__)

T = TypeVar("T")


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

"""Sherpa's background work. The tables hold what is to be done, and a job only starts it."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable

from procrastinate import App
from procrastinate.exceptions import ProcrastinateException

from deck.alfred.alfred import Alfred
from deck.alfred.run import Services
from deck.sherpa import chores_table
from deck.sherpa.events import sessions, webhook
from deck.sherpa.memory import descriptions
from deck.sherpa.memory.file_chores import AT_ONCE, FileChores
from deck.sherpa.memory.purging import Purger
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import review_states

QUEUE = "sherpa"
GATHER_S = 0.25
"""A job waits this long before it begins, so that writes close together share it."""


class SherpaJobs:
    def __init__(self, app: App, alfred: Alfred, services: Services) -> None:
        self.sherpa = sherpa = Sherpa(alfred, services, self._wake)
        self._keep_running = alfred.touch
        self.purger = Purger(sherpa.ledger)
        self.work: dict[str, Callable[[], Awaitable[None]]] = {
            "embed": functools.partial(sherpa.embedder.work, "embed"),
            "reembed": functools.partial(sherpa.embedder.work, "reembed"),
            "describe": functools.partial(descriptions.describe_due, sherpa),
            "notify": functools.partial(webhook.deliver_due, sherpa),
            "close": functools.partial(sessions.close_abandoned, sherpa),
            "review": functools.partial(review_states, sherpa),
            "purge": self.purger.work,
            **{kind: FileChores(sherpa, kind).work for kind in AT_ONCE},
        }
        self._task = app.task(name="sherpa_chores", queue=QUEUE)(self._do)
        self._woken_at = dict.fromkeys(self.work, -GATHER_S)
        self._running: set[str] = set()

    async def round(self, timestamp: int = 0) -> None:
        """Start every kind of work that is due."""
        sherpa = self.sherpa
        idle_since = sherpa.now() - sessions.idle_limit(sherpa)
        async with sherpa.database.transaction("all") as transaction:
            pending = await chores_table.pending_work(transaction, sherpa.now(), idle_since)
        for work in pending:
            if work.is_queued:
                self._keep_running()
            if work.is_due:
                await self._wake(work.kind)

    async def _wake(self, kind: str) -> None:
        """Starts the work sooner. If this fails, `round` starts it within a few seconds."""
        if kind not in self._running and time.monotonic() - self._woken_at[kind] > GATHER_S:
            self._woken_at[kind] = time.monotonic()
            with contextlib.suppress(ProcrastinateException):
                await self._task.configure(queueing_lock=f"sherpa/{kind}").defer_async(kind=kind)

    async def _do(self, kind: str) -> None:
        if kind not in self._running:
            self._running.add(kind)
            try:
                await asyncio.sleep(GATHER_S)
                await self.work[kind]()
            finally:
                self._running.remove(kind)

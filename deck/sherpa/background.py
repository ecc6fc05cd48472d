"""Sherpa's background work. Its tables say what is to be done; the jobs only say when."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable

from procrastinate import App
from procrastinate.exceptions import ProcrastinateException

from deck.alfred.alfred import Alfred
from deck.sherpa.events import sessions, webhook
from deck.sherpa.identity import Subject
from deck.sherpa.memory import descriptions
from deck.sherpa.memory.purging import Purger
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import LockedState

QUEUE = "sherpa"
GATHER_S = 0.25
"""A job waits this long before it begins, so that writes close together share it."""


class SherpaJobs:
    def __init__(self, app: App, alfred: Alfred) -> None:
        self.sherpa = sherpa = Sherpa(alfred, self._wake)
        self.purger = Purger(sherpa.ledger)
        self.work: dict[str, Callable[[], Awaitable[None]]] = {
            "embed": functools.partial(sherpa.embedder.work, "embed"),
            "reembed": functools.partial(sherpa.embedder.work, "reembed"),
            "describe": functools.partial(descriptions.describe_due, sherpa),
            "notify": functools.partial(webhook.deliver_due, sherpa),
            "close": functools.partial(sessions.close_abandoned, sherpa),
            "review": functools.partial(review_states, sherpa),
            "purge": self.purger.work,
        }
        self._task = app.task(name="sherpa_chores", queue=QUEUE)(self._do)
        self._woken_at = dict.fromkeys(self.work, -GATHER_S)
        self._running: set[str] = set()

    async def round(self, timestamp: int = 0) -> None:
        sherpa = self.sherpa
        idle_since = sherpa.now() - sessions.idle_limit(sherpa)
        times = {"now": sherpa.now(), "idle_since": idle_since}
        for row in await sherpa.database.all("all", "sherpa_work", **times):
            if row["is_queued"]:
                sherpa.alfred.touch()
            if row["is_due"]:
                await self._wake(row["kind"])

    async def _wake(self, kind: str) -> None:
        """Only a shortcut: a round does the same every few seconds."""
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


async def review_states(sherpa: Sherpa) -> None:
    """Notice that a user has gone quiet, though nobody asks."""
    for row in await sherpa.database.all("all", "states_to_review", now=sherpa.now()):
        subject = Subject(await sherpa.ledger.users.by_id(row["user_id"]), row["product"])
        async with sherpa.database.transaction(subject.user_id) as transaction:
            await (await LockedState.open(transaction, subject, sherpa)).settle()

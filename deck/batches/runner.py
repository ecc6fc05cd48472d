"""Running batches. Each job works through one batch's items for a moment, then queues itself again.

The ledger hands each item to one job only, so a lost or doubled job can neither lose nor double
an item, and the queue stays a few jobs long however large the batch is.

Once an item only waits for a target's answer, its job goes on to the next item. So a batch keeps
in flight whatever its targets take, while only a few items use DECK's own cores and memory.
"""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from procrastinate import App
from procrastinate.exceptions import AlreadyEnqueued, ProcrastinateException

from contract.base import Priority
from contract.errors import BadInput, DeckError, LedgerUnavailable, SetupUnusable, StorageFailed
from contract.request import BatchMode
from contract.response import StatusCode
from contract.runtime.grouping import Groups
from deck.alfred.alfred import Alfred
from deck.alfred.routing.health import MOST_IN_FLIGHT
from deck.alfred.run import Services
from deck.batches.waits import allow_trials
from ledger.batches import Batches, Item, queue
from ledger.batches.queue import Claimed
from ledger.users import User

log = logging.getLogger(__name__)

QUEUE = "batches"
TURN_S = 2
"""After this long a job gives way, so that other batches and other DECKs get their turn."""
JOBS_PER_BATCH = 32
ITEMS_AT_ONCE = 8
MOST_STARTS = 8
_COMPLETE_STATUSES = (StatusCode.SUCCESS, StatusCode.FALLBACK)


class BatchRunner:
    def __init__(self, app: App, alfred: Alfred, services: Services) -> None:
        self._app = app
        self._alfred = alfred
        self._services = services
        self._ledger = services.ledger
        self._task = app.task(name="batch_lane", queue=QUEUE)(self._work)
        self._claims = Groups(self._claim)
        self._store_failed = False
        self._next_trial = 0.0
        most_items = services.config.limits.batch_concurrency
        self.concurrency = most_items or ITEMS_AT_ONCE
        self._most_in_flight = 0 if most_items else MOST_IN_FLIGHT
        self._items: set[asyncio.Task[None]] = set()
        self._busy: dict[asyncio.Future[None], UUID] = {}
        """The user of each item that is using DECK's cores and memory, until its future is done."""
        self._slow: set[asyncio.Future[None]] = set()
        """Those of the busy items that go on without their job."""
        self._ended: deque[tuple[float, UUID | None]] = deque(maxlen=MOST_IN_FLIGHT)
        """When the latest items ended, and their batches."""
        self._review: asyncio.Task[None] | None = None
        self._item_ended = False
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        tasks = [*self._items, *filter(None, [self._review])]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=15)

    async def queue_missing_jobs(self) -> None:
        """Queue the jobs that unfinished batches lack, and check on the waiting ones."""
        if await self._queue_jobs():
            self._review_soon()

    async def wake(self) -> None:
        """Start on new work now. If that fails, the periodic round does it within seconds."""
        with contextlib.suppress(ProcrastinateException, LedgerUnavailable, SetupUnusable):
            await self.queue_missing_jobs()

    def _review_soon(self) -> None:
        """In a task of its own, since a probe of a target that hangs takes seconds."""
        if not self._closed and (self._review is None or self._review.done()):
            self._review = asyncio.create_task(self._review_waits())

    async def _review_waits(self) -> None:
        # The next `fill` tries again.
        with contextlib.suppress(ProcrastinateException, LedgerUnavailable, SetupUnusable):
            while True:
                needs_jobs, self._item_ended = self._item_ended, False
                if await allow_trials(self._alfred, self._services) or needs_jobs:
                    await self._queue_jobs()
                if not self._item_ended:
                    return

    async def _queue_jobs(self) -> bool:
        """False if no batch is unfinished."""
        batches = await queue.unfinished(self._ledger.database, count_up_to=JOBS_PER_BATCH)
        if not batches:
            return False
        self._alfred.touch()
        self._services.setup()  # If the policy is faulty, each job would only fail and log that.
        waiting = await self._app.job_manager.list_jobs_async(queue=QUEUE, status="todo")
        queued = {job.queueing_lock for job in waiting}
        for batch in batches:
            ticket = str(batch.ticket)
            most = 1 if batch.mode == BatchMode.SEQUENTIAL else JOBS_PER_BATCH
            for number in range(min(batch.ready, most)):
                if _lock(ticket, number) not in queued:
                    await self._queue(ticket, number, batch.priority)
        return True

    async def _queue(self, ticket: str, number: int, priority: str) -> None:
        rank = Priority(priority).rank
        job = self._task.configure(queueing_lock=_lock(ticket, number), priority=rank)
        with contextlib.suppress(AlreadyEnqueued):
            await job.defer_async(ticket=ticket, lane=number)

    async def _work(self, ticket: str, lane: int) -> None:
        """`lane` is the job's number within its batch.

        Jobs that are already queued use that name and `batch_lane`, so neither may change.
        """
        batch = await queue.by_ticket(self._ledger.database, ticket)
        if batch is None:
            return  # Its user was erased.
        user = await self._ledger.users.by_id(batch.user_id)
        turn_ends = time.monotonic() + TURN_S
        while time.monotonic() < turn_ends:
            # While the policy file is broken this raises, and the items wait instead of failing.
            self._services.setup()
            if not await self._store_works(user.user_id):
                return
            if list(self._busy.values()).count(user.user_id) >= self.concurrency:
                return
            idle = asyncio.get_running_loop().create_future()
            self._busy[idle] = user.user_id
            idle.add_done_callback(self._busy.pop)
            claimed = None
            try:
                claimed = await self._claims.join((user.user_id, batch.batch_id), None)
            finally:
                if claimed is None:
                    idle.set_result(None)
            if claimed is None:
                return
            task = self._start(user, claimed, idle)
            await asyncio.wait([idle], timeout=TURN_S)
            if batch.mode == BatchMode.SEQUENTIAL or not self._most_in_flight:
                await task
            elif not idle.done() and self._may_leave_slow_item(idle):
                break
            else:
                await asyncio.wait([task if len(self._items) > self._most_in_flight else idle])
        await self._queue(ticket, lane, batch.priority)

    async def _claim(self, ids: tuple[UUID, UUID], jobs: list[None]) -> list[list[Claimed] | None]:
        """One transaction serves all of a batch's jobs that want items."""
        since = time.monotonic() - 1
        ended = sum(at > since and its == ids[1] for at, its in self._ended)
        # At a slower pace, a group would only wait for its target, with its deadlines running.
        groups = bool(self._most_in_flight) and ended >= ITEMS_AT_ONCE * queue.SMALL_PER_JOB
        claimed = await Batches(self._ledger, ids[0]).claim(ids[1], len(jobs), groups)
        return [*claimed, *jobs[len(claimed) :]]

    def _start(
        self, user: User, claimed: list[Claimed], idle: asyncio.Future[None]
    ) -> asyncio.Task[None]:
        """Gives the last item's task. `idle` is resolved once all of them are idle."""
        busy = {item.run_id for item, _ in claimed}

        def set_idle(item: Item) -> None:
            busy.discard(item.run_id)
            if not (busy or idle.done()):
                idle.set_result(None)

        for item, queued in claimed:
            task = asyncio.create_task(self._run(user, item, queued, partial(set_idle, item)))
            self._items.add(task)
            task.add_done_callback(self._items.discard)
        return task

    def _may_leave_slow_item(self, idle: asyncio.Future[None]) -> bool:
        """Whether to go on while a slow item finishes, so that one user cannot hold every job."""
        if len(self._slow) >= self.concurrency:
            return False
        self._slow.add(idle)
        idle.add_done_callback(self._slow.discard)
        idle.add_done_callback(lambda _: self._queue_soon())
        return True

    def _queue_soon(self) -> None:
        self._item_ended = True
        self._review_soon()

    async def _run(self, user: User, item: Item, queued: Any, set_idle: Callable[[], None]) -> None:
        """`set_idle` is called once the item has ended, or only waits for a target's answer."""
        try:
            if item.starts > MOST_STARTS:
                message = f"DECK stopped {MOST_STARTS} times while running this item"
                request = DeckError(message, code="INTERRUPTED")
            else:
                request = BadInput(**queued["error"]) if "error" in queued else queued["request"]
            reply = await self._alfred.execute(user, request, item, on_all_sent=set_idle)
        finally:
            set_idle()
        self._ended.append((time.monotonic(), item.batch.batch_id))
        if isinstance(reply.error, StorageFailed):
            log.warning("%s. Batches wait while results cannot be stored.", reply.error.message)
            self._store_failed = True
        # This item may be back in the queue, or may have unblocked others, when its batch has no
        # job left. So queue new jobs.
        if item.trial or item.failures or reply.response.status.code not in _COMPLETE_STATUSES:
            self._queue_soon()

    async def _store_works(self, user_id: UUID) -> bool:
        """After one failure to store, no item is paid for until a trial write has worked."""
        if self._store_failed and time.monotonic() >= self._next_trial:
            if await self._ledger.content.takes_results(user_id):
                self._store_failed = False
            else:
                self._next_trial = time.monotonic() + TURN_S
        return not self._store_failed


def _lock(ticket: str, number: int) -> str:
    return f"{ticket}/{number}"

"""Background work: Procrastinate's queues, and the rounds that look for what is due."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable

import psycopg
from procrastinate import App
from procrastinate.exceptions import ProcrastinateException
from procrastinate.jobs import Status

from contract.errors import DeckError, StorageFailed
from deck.admin.retention import Retention
from deck.admin.scheduled_backups import ScheduledBackups
from deck.batches import runner
from deck.sentinel import sentinel
from deck.sherpa import background as sherpa_jobs
from ledger.db.jobs import JobConnector
from ledger.ledger import Ledger
from ledger.log import tallies
from ledger.store import integrity

log = logging.getLogger(__name__)

Round = Callable[[], Awaitable[None]]

LAST_PURGE_S = 30
# Each heartbeat is a write. A stalled job holds nothing up, so it may be found late.
HEARTBEAT_S = 300
STALLED_S = 3 * HEARTBEAT_S


def job_queue(ledger: Ledger) -> App:
    """Made here because Procrastinate warns of an App made in `__main__`, as the daemon can be."""
    return App(connector=JobConnector(ledger.database.url))


async def _repeat(work: Round, every_s: float) -> None:
    """Several DECKs may do the same round at once. One that fails is tried at its next turn."""
    task = asyncio.current_task()
    while task and not task.cancelling():
        try:
            await work()
        except (DeckError, ProcrastinateException) as error:
            log.warning("%s failed, and will be tried again: %s", work.__qualname__, error)
        except Exception:
            log.exception("%s met a fault, and will be tried again", work.__qualname__)
        if not task.cancelling():
            await asyncio.sleep(every_s)


class Background:
    def __init__(
        self,
        app: App,
        ledger: Ledger,
        batches: runner.BatchRunner,
        sherpa: sherpa_jobs.SherpaJobs,
        retention: Retention,
        backups: ScheduledBackups,
    ) -> None:
        self._app = app
        self._ledger = ledger
        self._batches = batches
        self._sherpa = sherpa
        # These look for work by reading. As periodic jobs, each would write rows even with none.
        self._rounds: list[tuple[Round, float]] = [
            (self._recover, 5),
            (sherpa.round, 5),
            (self._tally, 10),
            (retention.round, 60),
            (self._check_files, 60),
            (backups.round, 60),
        ]

    async def _recover(self) -> None:
        """Pick up after any DECK that died: close its runs, and restart the batches it had."""
        await self._ledger.leases.close_dead_runs()
        jobs = self._app.job_manager
        for job in await jobs.get_stalled_jobs(seconds_since_heartbeat=STALLED_S):
            with contextlib.suppress(ProcrastinateException):
                await jobs.finish_job(job, Status.FAILED, delete_job=True)
        await self._batches.queue_missing_jobs()

    async def _tally(self) -> None:
        """A page first counts whatever is still queued. Doing it here keeps that quick."""
        await tallies.count_ended(self._ledger.database)

    async def _check_files(self) -> None:
        try:
            await integrity.check_next_part(self._ledger)
        except StorageFailed as error:
            log.warning("Stored files could not be checked: %s", error.message)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._app.open_async():
            workers = [
                *(asyncio.create_task(_repeat(*each)) for each in self._rounds),
                asyncio.create_task(self._serve(runner.QUEUE, self._batches.concurrency)),
                asyncio.create_task(self._serve(sherpa_jobs.QUEUE, len(self._sherpa.work) + 1)),
                asyncio.create_task(self._serve(sentinel.QUEUE, concurrency=1)),
            ]
            try:
                await self._batches.wake()
                yield
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.wait(workers, timeout=15)
                await self._batches.close()
                # Otherwise forgotten text would stay in the files until the next start.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._sherpa.purger.purge_now(), LAST_PURGE_S)

    async def _serve(self, queue: str, concurrency: int) -> None:
        """Procrastinate's worker stops on any error, such as losing Postgres, so start it again."""
        task = asyncio.current_task()
        while task and not task.cancelling():
            try:
                await self._app.run_worker_async(
                    queues=[queue],
                    concurrency=concurrency,
                    install_signal_handlers=False,
                    delete_jobs="always",
                    shutdown_graceful_timeout=0,
                    fetch_job_polling_interval=2,
                    update_heartbeat_interval=HEARTBEAT_S,
                    stalled_worker_timeout=STALLED_S,
                )
            except (ProcrastinateException, psycopg.OperationalError):
                log.warning("The %s queue lost its database, and will try again", queue)
            except Exception:
                log.exception("The %s queue met a fault, and will start again", queue)
            if not task.cancelling():
                await asyncio.sleep(1)

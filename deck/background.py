"""Background and periodic work, on Procrastinate in the ledger's database."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

import psycopg
from procrastinate import App
from procrastinate.exceptions import ProcrastinateException
from procrastinate.jobs import Status

from contract.errors import StorageFailed
from deck.admin.retention import Retention
from deck.batches import runner
from deck.sentinel import sentinel
from deck.sherpa import background as sherpa_jobs
from ledger.db.jobs import JobConnector
from ledger.ledger import Ledger
from ledger.log import tallies
from ledger.store import integrity

log = logging.getLogger(__name__)

UPKEEP_QUEUE = "upkeep"
LAST_PURGE_S = 30


def job_queue(ledger: Ledger) -> App:
    """Made here because Procrastinate warns of an App made in `__main__`, as the daemon can be."""
    return App(connector=JobConnector(ledger.database.url))


class Background:
    def __init__(
        self,
        app: App,
        ledger: Ledger,
        batches: runner.BatchRunner,
        sherpa: sherpa_jobs.SherpaJobs,
        retention: Retention,
    ) -> None:
        self._app = app
        self._ledger = ledger
        self._batches = batches
        self._sherpa = sherpa
        self._retention = retention
        for name, work, cron in (
            ("recover", self._recover, "* * * * * */5"),
            ("sherpa", self._sherpa.round, "* * * * * */5"),
            ("tally", self._tally, "* * * * * */10"),
            ("expire", self._expire, "* * * * *"),
            ("check_files", self._check_files, "* * * * * 30"),
        ):
            task = self._app.task(name=name, queue=UPKEEP_QUEUE, queueing_lock=name)(work)
            self._app.periodic(cron=cron)(task)

    async def _recover(self, timestamp: int = 0) -> None:
        """Pick up after any DECK that died: close its runs, and restart the batches it had."""
        await self._ledger.leases.close_dead_runs()
        jobs = self._app.job_manager
        for job in await jobs.get_stalled_jobs(seconds_since_heartbeat=60):
            with contextlib.suppress(ProcrastinateException):
                await jobs.finish_job(job, Status.FAILED, delete_job=True)
        await self._batches.queue_missing_jobs()

    async def _tally(self, timestamp: int = 0) -> None:
        """A page first counts whatever is still queued. Doing it here keeps that quick."""
        await tallies.count_ended(self._ledger.database)

    async def _expire(self, timestamp: int = 0) -> None:
        await self._retention.round()

    async def _check_files(self, timestamp: int = 0) -> None:
        try:
            await integrity.check_next_part(self._ledger)
        except StorageFailed as error:
            log.warning("Stored files could not be checked: %s", error.message)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._app.open_async():
            workers = [
                asyncio.create_task(self._serve(UPKEEP_QUEUE, concurrency=3)),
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
                    stalled_worker_timeout=60,
                )
            except (ProcrastinateException, psycopg.OperationalError):
                log.warning("The %s queue lost its database, and will try again", queue)
            except Exception:
                log.exception("The %s queue met a fault, and will start again", queue)
            if not task.cancelling():
                await asyncio.sleep(1)

"""Leases on runs. A live process renews its own, and any process closes those of a dead one."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from datetime import timedelta
from uuid import UUID

from contract.errors import DeckError
from ledger.db.database import Database, Transaction

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=20)
RENEW_EVERY_S = 1
INTERRUPTED = "DECK stopped, or lost its ledger, before the request ended"


class Leases:
    def __init__(self, database: Database, holder: str) -> None:
        """No two live processes may share a `holder`; a restarted one keeps its name."""
        self._database = database
        self.holder = holder
        self._held: dict[UUID, Callable[[], object]] = {}

    async def open_runs(
        self, transaction: Transaction, user_id: UUID, run_ids: list[UUID], trace_ids: list[UUID]
    ) -> None:
        """Their traces must exist."""
        await transaction.run(
            "open_runs",
            run_ids=run_ids,
            user_id=user_id,
            trace_ids=trace_ids,
            holder=self.holder,
            lease=LEASE,
        )

    @contextlib.contextmanager
    def holding(self, run_id: UUID, on_cancelled: Callable[[], object]) -> Iterator[None]:
        self._held[run_id] = on_cancelled
        try:
            yield
        finally:
            del self._held[run_id]

    async def keep_renewing(self) -> None:
        """Survives any error, since without it every long request would be closed as dead."""
        failing = False
        while True:
            await asyncio.sleep(RENEW_EVERY_S)
            if not self._held:
                continue
            try:
                await self._renew()
                failing = False
            except Exception as error:  # noqa: BLE001
                if not failing:
                    cause = error if isinstance(error, DeckError) else type(error).__name__
                    log.warning("Cannot renew the leases of running requests: %s", cause)
                failing = True

    async def _renew(self) -> None:
        run_ids = list(self._held)
        for run in await self._database.all("all", "renew_leases", run_ids=run_ids, lease=LEASE):
            if run["cancelled"] and (cancel := self._held.get(run["run_id"])):
                cancel()

    async def close_dead_runs(self, *, just_started: bool = False) -> None:
        """Close runs whose lease has run out and, at start, those left by this holder before."""
        dead_holder = self.holder if just_started else None
        async with self._database.transaction("all", limit_s=60) as transaction:
            for run in await transaction.all("dead_runs", dead_holder=dead_holder, lease=LEASE):
                await self.interrupt(transaction, **run)

    async def interrupt(
        self, transaction: Transaction, run_id: UUID, user_id: UUID, trace_id: UUID
    ) -> None:
        """End a run from outside. Its own process can then commit nothing more."""
        run = {"run_id": run_id, "user_id": user_id, "trace_id": trace_id}
        await transaction.run("interrupt_steps", **run, message=INTERRUPTED)
        await transaction.run("append_interruption", **run, message=INTERRUPTED)
        await close_runs(transaction, [run_id])


async def close_runs(transaction: Transaction, run_ids: list[UUID]) -> None:
    await transaction.run("close_runs", run_ids=run_ids)
